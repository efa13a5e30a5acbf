"""Pure functions of observations, rewards and actions, written once for NumPy and `jax.numpy`."""
