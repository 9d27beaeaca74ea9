"""Commands for moderators and for access to the console."""

COMMANDS = ()
