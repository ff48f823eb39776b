"""Readers of the files that users bring. Each takes bytes and a name, and reads exactly or stops."""
