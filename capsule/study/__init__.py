"""A study on disk: its manifest, items, input files and locks."""
