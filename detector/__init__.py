"""Vectors and behaviour into scores and reasons."""
