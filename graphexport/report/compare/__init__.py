"""Measure a value's size and speed in several formats."""
