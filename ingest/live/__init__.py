"""This package listens to the live streams of Bluesky and Mastodon."""
