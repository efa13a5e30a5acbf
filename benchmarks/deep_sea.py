"""Deep Sea (Osband et al., 2020): one of 2^size paths pays, and every step along it costs."""

import gymnasium
import numpy as np
from gymnasium import spaces


class DeepSea(gymnasium.Env):
    """Each step sinks a row, and goes left or right. Which action is which differs by cell."""

    def __init__(self, size=20):
        self.observation_space = spaces.Discrete((size + 1) ** 2)
        self.action_space, self.size = spaces.Discrete(2), size
        self.right = np.random.default_rng(0).integers(2, size=(size, size))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row = self.column = 0
        return 0, {}

    def step(self, action):
        right = bool(action == self.right[self.row, self.column])
        self.row, self.column = self.row + 1, max(0, self.column + (1 if right else -1))
        cell, won = self.row * (self.size + 1) + self.column, self.column == self.size
        reward = won - right * 0.01 / self.size
        return cell, reward, self.row == self.size, False, {"is_success": won}
