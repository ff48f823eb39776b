"""Which stored rows each fit gets, and which are scored."""
