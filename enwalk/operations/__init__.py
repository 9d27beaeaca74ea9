"""Defines the jobs that a user runs on a store, such as ingesting, training, backing up and erasing."""
