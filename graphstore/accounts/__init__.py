"""This package holds an account's stored state and the sketches of its activity."""
