"""Scores the accounts that have changed, raises alerts, and delivers them to sinks."""
