"""The protocols of the two papers, and the tuning of the walk."""
