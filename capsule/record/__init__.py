"""Writing records, and saying what they hold."""
