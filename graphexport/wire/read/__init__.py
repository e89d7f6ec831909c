"""Read the tokens of a block."""
