"""Saves the versions of the model, and decides which one is in use."""
