"""Finds campaigns, which are groups of suspects that work together."""
