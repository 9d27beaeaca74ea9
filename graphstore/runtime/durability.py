# TRANSITION: import these from graphstore.runtime.files.
from graphstore.runtime.files import flush

__all__ = ["flush"]
