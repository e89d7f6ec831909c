"""Lay a tape of tokens out as the bytes of a block."""
