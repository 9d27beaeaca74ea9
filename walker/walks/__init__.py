"""Samples ENWalk, node2vec and DeepWalk walks from a graph."""
