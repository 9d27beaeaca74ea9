"""Events into Kafka, and out of it into a store."""
