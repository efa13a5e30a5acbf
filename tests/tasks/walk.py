"""A small task, as a user would write one."""

import jax
import jax.numpy as jnp
from gymnasium import spaces

from canter.tasks.task import Outcome, Task


class Walk(Task):
    def __init__(self, length=3):
        self.length = length
        self.observation_space = spaces.Dict(
            {"place": spaces.Discrete(10), "noise": spaces.Box(0, 1, (2,))}
        )
        self.action_space = spaces.Dict({"stride": spaces.Discrete(2, start=1)})

    def observe(self, place, key):
        return {"place": place, "noise": jax.random.uniform(key, (2,))}

    def reset(self, key):
        return jnp.int32(0), self.observe(jnp.int32(0), key)

    def step(self, state, action, key):
        place = state + action["stride"]
        info = {"stride": action["stride"]}
        return place, Outcome(self.observe(place, key), 0.5, place >= self.length, False, info)
