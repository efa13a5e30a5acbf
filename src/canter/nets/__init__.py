"""Networks: encoders that follow from the observation, distributions from the action."""
