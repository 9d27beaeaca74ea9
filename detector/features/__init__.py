"""Turns accounts into the columns that the learners see. `family.py` has the interface, and `families.py` the list."""
