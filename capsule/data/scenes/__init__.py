"""Scenes as sets: of segments on one side, and of descriptions on the other."""
