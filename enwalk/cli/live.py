"""Commands that listen to a platform's live stream."""

COMMANDS = ()
