"""Defines the review console and the HTTP API."""
