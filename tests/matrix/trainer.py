"""One algorithm's runs for the matrix.

Compiling is most of the cost, so there are few distinct programs. The stepped back ends share one,
with hybrid actions. `Recall` has discrete ones, and the compiled task continuous ones.
"""

import functools
from types import SimpleNamespace

import numpy as np
import pytest

import canter
from canter.algorithms.names import ALGORITHMS
from tests.algorithms import test_offline, test_probe
from tests.matrix import problems
from tests.matrix.cells import ACTIONS, ALWAYS_ASYNCHRONOUS, CELLS, OFFLINE
from tests.probes import Rooms, logged
from tests.recorded.episodes import in_rooms, play

COPIES = 8
MEMORY = {"hidden": [32], "memory": "gru", "memory_size": 16, "memory_steps": 4}
MEAN_VALUE = (5 * 10 + 1 + 2 * 1.8 + 2 * 2) / 10
"""Over the ten steps of four episodes of `Rooms`, one from each start."""


class Trainer:
    def __init__(self, name, folder):
        self.name, self.folder, self.is_team = name, folder, name == "qmix"
        self.train_for = functools.cache(lambda column: self.train(self.spec(column), column))

    def actions(self, wanted):
        """Return the kind of action `wanted`, or else the only one that the algorithm takes."""
        return next(kind for kind in (wanted, *ACTIONS) if CELLS[self.name, kind])

    def spec(self, column):
        """Return the spec whose run decides `column`."""
        alone = functools.partial(Rooms, self.actions("hybrid"))
        match column:
            case "discrete" | "continuous" | "hybrid":
                return self._rooms(self._own(Rooms, column), column)
            case "recall":
                return self._recall()
            case "agents":
                return self._rooms(functools.partial(problems.Pair, alone, self.is_team))
            case "turns":
                return self._rooms(functools.partial(problems.in_turns, alone))
            case "in process" | "workers":
                return self._rooms(workers=int(column == "workers"))
            case "VectorEnv":
                return self._rooms(functools.partial(problems.vector, alone, COPIES), workers=0)
            case "compiled":
                actions = self.actions("continuous")
                agents = problems.Pair.possible_agents if self.is_team else ()
                return self._rooms(problems.CompiledRooms(actions, agents), actions, workers=0)
            case "asynchronous":
                switch = {} if self.name in ALWAYS_ASYNCHRONOUS else {"asynchronous": True}
                return self._rooms(algorithm=switch, workers=2)

    def train(self, spec, out, **settings):
        return canter.train(spec, out=self.folder / out, progress=False, **settings)

    def mistakes(self, run):
        """Return each room whose value or action the run's last policy has wrong."""
        policy = canter.load(run, "last")
        if not isinstance(policy.action_space, dict):
            return test_probe.mistakes(policy)
        agent = _one_agent(policy)
        if not self.is_team:
            return test_probe.mistakes(agent)
        # Only the team has a value. Without a bootstrap at the time limit its mean is below 3.
        (group,) = policy.team.groups
        value = np.mean(logged(run, f"{group}/q")[-20:])
        wrong = {} if value == pytest.approx(MEAN_VALUE, abs=0.4) else {("value", "mean"): value}
        sides = {x: Rooms.side(agent.act(Rooms.look(x))) for x in (Rooms.LEFT, Rooms.RIGHT)}
        return wrong | {("action", room): side for room, side in sides.items() if side != room}

    def _own(self, kind, actions):
        make = functools.partial(kind, actions)
        return functools.partial(problems.Pair, make, True) if self.is_team else make

    def _rooms(self, env=None, actions=None, algorithm=(), **changes):
        """ENDLESS's value has ten times the error of one step, so known biases are taken out."""
        actions, expert = actions or self.actions("hybrid"), self.name == "bc"
        unbiased = test_probe.UNBIASED.get(self.name, {})
        if (self.name, actions) == ("iql", "continuous"):
            # Among so many actions, a high expectile finds the critic's errors.
            unbiased, expert = {"expectile": 0.5}, True
        if self.name in OFFLINE:
            changes["dataset"] = in_rooms(actions, expert)
        return self._spec(env or self._own(Rooms, actions), unbiased | dict(algorithm)) | changes

    def _spec(self, env, algorithm):
        if offline := self.name in OFFLINE:
            own = test_offline.SMALL | test_offline.SETTINGS[self.name]
        else:
            own = test_probe.SETTINGS["td3" if self.is_team else self.name]
        own = own | {"name": self.name, "gamma": Rooms.GAMMA, "final_learning_rate_fraction": 0.0}
        return {
            "env": {"id": env, "num_envs": COPIES},
            "algorithm": own | algorithm,
            "steps": 3_000 if offline else 16_000,
            "workers": int(self.name in ALWAYS_ASYNCHRONOUS),
            # A team's value is read from its metrics, which are in the rewards that it learns from.
            "normalize_rewards": not self.is_team,
            "evaluation": {"episodes": 32, "deterministic": True, "every_steps": 10**6},
        }

    def _recall(self):
        actions, algorithm = self.actions("discrete"), {"network": MEMORY, "gamma": 0.5}
        changes, known = {}, ALGORITHMS[self.name].model_fields
        if "entropy_weight" in known:
            # With the probe's settings, the first skill that is learnt can end all exploring.
            algorithm |= {"entropy_weight": 0.02, "learning_rate": 0.003}
        if "burn_in" in known:
            algorithm, changes = algorithm | {"burn_in": 2}, {"steps": 5_000}
        if self.name in OFFLINE:
            changes = {"steps": 1_000, "dataset": _mostly_right()}
        return self._spec(self._own(problems.Recall, actions), algorithm) | changes


def _mostly_right():
    env, random = problems.Recall("discrete"), np.random.default_rng(0)

    def choose(obs):
        legal = np.flatnonzero(obs["action_mask"])
        return env.sides[env.t] if random.random() < 0.5 else random.choice(legal)

    return play(env, choose, 400)


def _one_agent(policy):
    def ask(method):
        return lambda obs: method({"a_0": obs})["a_0"]

    return SimpleNamespace(act=ask(policy.act), value=ask(policy.value))
