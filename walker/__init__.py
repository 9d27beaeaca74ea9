"""A graph into walks, and walks into vectors."""
