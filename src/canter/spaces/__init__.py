"""Gymnasium's spaces as trees of arrays, and the types of experience. NumPy only."""
