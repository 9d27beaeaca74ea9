"""Errors, retries, threads, progress and files. Nothing here knows about accounts or spam."""
