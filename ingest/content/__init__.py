"""Check the text and the links of tweets against word lists and blocklists."""
