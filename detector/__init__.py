"""Turns accounts' behaviour and vectors into scores and reasons."""
