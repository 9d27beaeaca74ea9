"""The two papers' studies, and the tuning of the walk, on a user's own data."""
