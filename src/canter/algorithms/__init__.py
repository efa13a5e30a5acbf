"""One algorithm a file, and the pure functions that they share."""
