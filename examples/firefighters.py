"""Three firefighters guard a ring of houses: a team game, in PettingZoo's parallel interface.

canter check examples/firefighters.yaml
canter train examples/firefighters.yaml
"""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

HOUSES, STEPS, WORST = 9, 40, 3
LEFT, SPRAY, RIGHT = range(3)


class Street(ParallelEnv):
    """Fires break out and grow. Each firefighter walks or sprays, and all pay for the damage."""

    def __init__(self):
        self.possible_agents = ["firefighter_0", "firefighter_1", "firefighter_2"]
        self.random = np.random.default_rng()

    def observation_space(self, agent):
        return spaces.Box(0, WORST, (2, HOUSES))  # The fires and the crew, from its house onwards.

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        if seed is not None:  # Later resets get no seed, and must go on from this one.
            self.random = np.random.default_rng(seed)
        self.agents, self.time, self.fires = list(self.possible_agents), 0, np.zeros(HOUSES)
        self.places = {agent: self.random.integers(HOUSES) for agent in self.agents}
        return self.observe(), self.each({})

    def step(self, actions):
        for agent, action in actions.items():
            place = self.places[agent] = (self.places[agent] + action - SPRAY) % HOUSES
            if action == SPRAY:
                self.fires[place] = max(self.fires[place] - 2, 0)
        chance = np.where(self.fires > 0, 0.4, 0.08)
        self.fires = np.minimum(self.fires + (self.random.random(HOUSES) < chance), WORST)
        self.time += 1
        over = self.time == STEPS
        self.agents, each = [] if over else self.agents, self.each
        return self.observe(), each(-self.fires.sum()), each(False), each(over), each({})

    def each(self, value):
        return dict.fromkeys(self.possible_agents, value)

    def observe(self):
        crew = np.bincount(list(self.places.values()), minlength=HOUSES)
        ring = np.tile(np.float32([self.fires, crew]), 2)
        return {agent: ring[:, place : place + HOUSES] for agent, place in self.places.items()}


def scripted(obs):
    """A rule to beat, which scores about -130: take the nearest fire that nobody is nearer to."""
    fires, crew = obs
    offsets = (np.arange(HOUSES) + HOUSES // 2) % HOUSES - HOUSES // 2
    distances = abs(offsets[(np.arange(HOUSES)[:, None] - np.flatnonzero(crew)) % HOUSES])
    mine = offsets[(fires > 0) & (abs(offsets) == distances.min(1))]
    return SPRAY + np.sign(min(mine, key=abs, default=0))
