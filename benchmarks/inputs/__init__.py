"""What the suites run on: the files of a folder, and seeded data."""
