"""Canter: deep reinforcement learning on JAX."""
