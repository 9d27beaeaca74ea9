"""Read each platform's and data set's format into events. `registry.py` lists the formats and their interface."""
