"""Runs the long-running service, whose roles may share a process or run on separate machines."""
