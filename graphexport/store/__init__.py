"""Item files: runs of blocks, with keys, provenance and recovery. See docs/item-files.md."""
