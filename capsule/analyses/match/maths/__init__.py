"""Distance matching, as plain functions on arrays."""
