"""Frames and records, and where they lie in a file."""
