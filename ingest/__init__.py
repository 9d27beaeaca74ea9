"""The outside world into batches."""
