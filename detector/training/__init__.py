"""Trains a model on a snapshot and its labels, within limits of time and memory."""
