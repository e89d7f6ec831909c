"""All that the engine knows of how CPython lays its objects out."""
