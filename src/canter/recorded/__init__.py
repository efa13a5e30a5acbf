"""Recorded episodes: checked, and read from or written to Minari's files. NumPy only."""
