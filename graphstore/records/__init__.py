"""Holds everything that is stored beside the graph, in typed collections of records."""
