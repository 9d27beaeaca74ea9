"""This package is the production back end, which keeps a store on a Neo4j server."""

from graphstore.neo4j.store import Neo4jServer, Neo4jStore

__all__ = ["Neo4jServer", "Neo4jStore"]
