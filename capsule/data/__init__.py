"""Readers of users' files and of published data sets, and the synthetic world."""
