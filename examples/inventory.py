"""Order stock for a shop: a Dict observation, and a mask of the orders that would fit.

canter check examples/inventory.yaml
canter train examples/inventory.yaml
"""

import gymnasium
import numpy as np
from gymnasium import spaces

CRATE, MOST_CRATES, CAPACITY, DAYS = 6, 6, 60, 56
DEMAND = (4, 4, 5, 6, 9, 14, 2)  # The mean for each day of the week.
MARGIN, DELIVERY_FEE, HOLDING_COST = 3.0, 20.0, 0.2


class Shop(gymnasium.Env):
    """Each morning, order up to six crates. They arrive two mornings later."""

    action_space = spaces.Discrete(MOST_CRATES + 1)
    observation_space = spaces.Dict(
        stock=spaces.Box(0, CAPACITY, ()),
        arriving=spaces.Box(0, CAPACITY, ()),
        weekday=spaces.Discrete(7),
        action_mask=spaces.MultiBinary(MOST_CRATES + 1),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day, self.stock, self.arriving = 0, int(self.np_random.integers(10, 30)), 0
        return self.observe(), {}

    def step(self, crates):
        demand = self.np_random.poisson(DEMAND[self.day % 7])
        sold = min(demand, self.stock)
        self.stock -= sold
        profit = MARGIN * sold - HOLDING_COST * self.stock - DELIVERY_FEE * (crates > 0)
        self.stock, self.arriving = self.stock + self.arriving, CRATE * int(crates)
        self.day += 1
        return self.observe(), profit, False, self.day == DAYS, {"lost_sales": demand - sold}

    def observe(self):
        room = CAPACITY - self.stock - self.arriving
        return {
            "stock": self.stock,
            "arriving": self.arriving,
            "weekday": self.day % 7,
            "action_mask": CRATE * np.arange(MOST_CRATES + 1) <= room,
        }


def scripted(obs):
    """A rule to beat, which earns about 580: at a reorder point, order as much as fits."""
    if obs["stock"] + obs["arriving"] > 21:
        return 0
    return np.flatnonzero(obs["action_mask"])[-1]
