"""Compare, copy and check whole files."""
