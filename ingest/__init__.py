"""Turn files, Kafka topics and live streams into checked batches of events, and load those into a store."""
