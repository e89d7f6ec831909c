"""Paths and handles: locks, all-or-nothing replacement, and compression by suffix."""
