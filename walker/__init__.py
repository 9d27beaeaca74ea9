"""Turns a graph into random walks, and walks into a vector for each node.

Imports point down this list: embedding, skipgram, walks, graph, and then plans and sampling.
"""
