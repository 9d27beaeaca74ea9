"""The graph at rest."""
