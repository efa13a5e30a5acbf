"""Keep a greenhouse warm: a hybrid action, which is a choice with a continuous setting.

canter check examples/greenhouse.yaml
canter train examples/greenhouse.yaml
"""

import math

import gymnasium
import numpy as np
from gymnasium import spaces

IDLE, HEAT, VENT = range(3)
TARGET, STEPS_A_DAY = 22.0, 96


class Greenhouse(gymnasium.Env):
    """Every quarter of an hour: idle, heat at up to 12 kW, or open the vent by some share."""

    action_space = spaces.Dict(
        mode=spaces.Discrete(3),
        kilowatts=spaces.Box(0, 12, (1,)),
        opening=spaces.Box(0, 1, (1,)),
    )
    # A row for each mode: whether it uses the kilowatts, and the opening.
    parameter_mask = ((0, 0), (1, 0), (0, 1))
    observation_space = spaces.Box(-50, 100, (3,))  # Degrees inside and outside, and sunshine.

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, draw = 0, self.np_random.uniform
        self.inside, self.climate, self.clearness = draw(14, 24), draw(4, 16), draw(0.2, 1)
        return self.observe(), {}

    def step(self, action):
        kilowatts = action["kilowatts"][0] if action["mode"] == HEAT else 0.0
        opening = action["opening"][0] if action["mode"] == VENT else 0.0
        outside, sun = self.weather()
        self.inside += 0.2 * kilowatts + 3 * sun + (0.06 + 0.4 * opening) * (outside - self.inside)
        self.inside += self.np_random.normal(0, 0.1)
        self.time += 1
        harm = max(abs(self.inside - TARGET) - 1, 0)
        cost = harm + 0.02 * kilowatts + 0.1 * (action["mode"] != IDLE)
        info = {"kilowatt_hours": kilowatts / 4}
        return self.observe(), -cost, False, self.time == STEPS_A_DAY, info

    def weather(self):
        noon = -math.cos(2 * math.pi * self.time / STEPS_A_DAY)
        return self.climate + 4 * noon, self.clearness * max(noon, 0)

    def observe(self):
        return np.array([self.inside, *self.weather()])


def scripted(obs):
    """A rule to beat, which scores about -14: it knows the physics, and looks one step ahead."""
    inside, outside, sun = obs
    excess = inside + 3 * sun + 0.06 * (outside - inside) - TARGET
    return {
        "mode": HEAT if excess < -0.8 else VENT if excess > 0.8 else IDLE,
        "kilowatts": np.clip([-excess / 0.2], 0, 12),
        "opening": np.clip([excess / 0.4 / max(inside - outside, 1)], 0, 1),
    }
