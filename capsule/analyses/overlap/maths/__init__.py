"""What two collections share: sources, files and nearly equal features. No input or output happens here."""
