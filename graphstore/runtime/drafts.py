# TRANSITION: import these from graphstore.runtime.files.
from graphstore.runtime.files import delete, draft_folder, is_abandoned, locked

__all__ = ["delete", "draft_folder", "is_abandoned", "locked"]
