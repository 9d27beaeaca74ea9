"""Runs the two papers' studies, the tuning of the walk, replays and simulations for a user."""
