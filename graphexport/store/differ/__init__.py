"""Work out what a page must store, to hold new versions of its items."""
