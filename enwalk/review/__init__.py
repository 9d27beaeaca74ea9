"""From scores to alerts, and from alerts to those who review them."""
