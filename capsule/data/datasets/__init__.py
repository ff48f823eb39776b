"""Readers of published data sets' own files. Each is a pure function of the bytes and the file's name."""
