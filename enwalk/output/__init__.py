"""Writes files and terminal text without overwriting or corrupting anything."""
