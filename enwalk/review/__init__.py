"""Holds what moderators work with: the queue, an account's evidence, verdicts, campaigns and spot checks."""
