"""Read the runs of format version 1, as pages."""
