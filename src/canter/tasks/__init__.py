"""Environments written in JAX. `task`, `ids` and `find` can be imported without it."""
