"""Where a run's tasks execute, and what it keeps so that it can resume."""
