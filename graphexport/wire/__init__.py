"""Bytes: tokens, streams, compression and frames. Nothing here knows a user's types."""
