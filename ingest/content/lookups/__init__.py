"""Asks reputation services about links."""
