"""Finds groups of suspects that work together."""
