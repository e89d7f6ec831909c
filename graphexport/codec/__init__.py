"""The walk that turns a graph into a block, and its mirror."""
