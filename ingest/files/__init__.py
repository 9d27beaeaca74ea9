"""Turn files, as people save them, into lines, table rows and JSON messages."""
