"""TRANSITION"""

from enwalk import Enwalk as Enwalk
