"""Stores the graph of accounts, follows and tweets, in SQLite or in Neo4j."""
