"""The walk, which turns a graph into tokens."""
