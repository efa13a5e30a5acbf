"""Batches of environments behind one contract. NumPy only: nothing here imports JAX."""
