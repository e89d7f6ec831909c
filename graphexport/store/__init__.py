"""Item files."""
