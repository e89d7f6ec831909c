"""Store each text once, and make short strings from recent ones."""
