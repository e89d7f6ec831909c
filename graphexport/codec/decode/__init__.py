"""The mirror of the walk, which builds a graph from tokens."""
