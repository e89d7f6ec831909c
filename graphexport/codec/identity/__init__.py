"""Recognise a node that has been written before."""
