"""Read each platform's and data set's format into events. `registry.py` lists the formats and their interface."""

from ingest.formats.messages import TRUNCATED as CUT  # TRANSITION
from ingest.formats.messages import read_messages as read  # TRANSITION
from ingest.formats.options import ReadOptions  # TRANSITION
from ingest.formats.registry import check_options as checked  # TRANSITION
from ingest.formats.registry import message_format_names  # TRANSITION

OF_MESSAGES = message_format_names()  # TRANSITION

__all__ = ["CUT", "OF_MESSAGES", "ReadOptions", "checked", "read"]  # TRANSITION
