"""This package publishes events to Kafka, and consumes them from it into a store."""
