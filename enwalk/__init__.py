"""enwalk finds the spammers in a social network."""
