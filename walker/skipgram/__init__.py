"""Learns a vector for each node from walks, by skip-gram with negative sampling."""
