"""Listen to the live streams of Bluesky and Mastodon."""
