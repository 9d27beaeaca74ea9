# TRANSITION: import these from graphstore.runtime.files.
from graphstore.runtime.files import (
    PRIVATE_FILE,
    create_private_file,
    create_private_folder,
    make_private,
    write_private_file,
)

__all__ = ["PRIVATE_FILE", "create_private_file", "create_private_folder", "make_private", "write_private_file"]
