"""Describe what a file holds."""
