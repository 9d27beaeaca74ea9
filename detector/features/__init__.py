"""Turns accounts into the columns that the learners see."""
