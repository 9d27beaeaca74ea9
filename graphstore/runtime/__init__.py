"""Holds errors, retries, threads, progress and file handling. None of it knows about accounts or spam."""
