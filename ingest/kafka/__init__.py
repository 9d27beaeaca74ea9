"""Publish events to Kafka, and consume them from it into a store."""
