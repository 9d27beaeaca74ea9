"""Blends the learners, and turns their output into probabilities and thresholds."""
