"""Experiments: trials over seeds, searches, and their statistics."""
