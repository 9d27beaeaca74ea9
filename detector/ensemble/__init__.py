"""The base learners, how they are blended, and how their output becomes a probability."""
