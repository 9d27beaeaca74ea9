"""Turns a study into a report: one self-contained HTML page, and a JSON file beside it."""
