"""Holds an account's stored state and the sketches of its activity."""
