"""Keeps a store on a Neo4j server. This is the production back end."""

from graphstore.neo4j.store import Neo4jServer, Neo4jStore

__all__ = ["Neo4jServer", "Neo4jStore"]
