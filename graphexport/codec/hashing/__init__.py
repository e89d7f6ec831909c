"""Bound the cost of hashing set members and dict keys."""
