"""From frames to the items of a file as of one run."""
