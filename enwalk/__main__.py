"""Runs the command line, for `python -m enwalk`."""

from enwalk.cli import main

if __name__ == "__main__":
    main()
