"""What a blind map aligned: items, only groups, or nothing. It needs the truth, and no labels."""
