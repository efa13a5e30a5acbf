"""A script without Canter plays the same actions as `canter.load`, for whole episodes."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import canter
from canter.algorithms.names import ALGORITHMS, parse_algorithm
from canter.exporting import verify
from canter.exporting.model import Model
from canter.spaces.group import SOLO, Group
from canter.training.agent import Agent
from canter.transforms.names import TRANSFORMS
from tests.exporting.runs import untrained, world
from tests.exporting.worlds import WORLDS, play

PICTURES = [
    {"name": "crop", "height": 46, "width": 40},
    "grey_scale",
    {"name": "resize", "height": 36, "width": 36},
    {"name": "frame_stack", "frames": 3},
]
RESHAPED = [
    {"name": "rename", "names": {"gear": "lever"}},
    {"name": "select", "keys": ["arm", "count", "flags", "keys", "lever"]},
    {"name": "scale_observations", "scale": 3, "offset": 1},
    {"name": "cast", "dtype": "int8", "keys": ["arm"]},
    {"name": "concatenate", "keys": ["count", "keys"]},
    {"name": "clip_observations", "low": -5, "high": 5},
    {"name": "step_counter", "show": True},
    {"name": "first_step", "show": True},
]
REWARDS = ["episode_return", "clip_rewards", "scale_rewards"]
GRID_OF_ACTIONS = ["rescale_actions", {"name": "discretize_actions", "bins": 3, "joint": True}]

# The world, the algorithm's settings and the transforms.
CASES = {
    "ppo": ("mixed", {"network": {"memory": "lstm"}}, []),
    "a2c": ("sets", {}, REWARDS),
    "reinforce": ("mixed", {}, RESHAPED),
    "sarsa": ("continuous", {}, GRID_OF_ACTIONS),
    "pqn": ("camera", {}, PICTURES),
    "dqn": ("masked", {"distribution": "categorical", "network": {"memory": "gru"}}, []),
    "pdqn": ("hybrid", {"multi_pass": True}, []),
    "sac": ("boxes", {}, []),
    "td3": ("grid", {"network": {"encoder": "impala"}}, []),
    "ddpg": ("grid", {"network": {"activation": "silu"}}, []),
    "crossq": ("continuous", {}, [{"name": "frame_stack", "frames": 2}]),
    "qmix": ("masked", {"network": {"memory": "gru"}}, []),
}
TEAMS = ("qmix",)
# The others skip the export's own check, which would compile each policy a second time.
CHECKED = ("ppo", "a2c", *TEAMS)


def case(name):
    """An algorithm that isn't listed gets the first of a few worlds that it can train on."""
    if name in CASES:
        return CASES[name]
    algorithm = parse_algorithm(name)
    for place in ("hybrid", "continuous", "masked"):
        with contextlib.suppress(canter.InputError):
            algorithm.resolve(Agent(Group(*WORLDS[place][:2]), algorithm, ()).spaces, False, 1)
            break
    return place, {}, []


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """Each algorithm's run, and the actions that its file played in a process of its own."""
    folder, files = tmp_path_factory.mktemp("export"), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(verify, "STEPS", 20)
        for name in ALGORITHMS:
            place, settings, transforms = case(name)
            algorithm = {"name": name, **settings}
            env = world(place, "Pair" if name in TEAMS else "World")
            run = untrained(folder / name, env, algorithm, transforms=transforms)
            files[str(path := folder / f"{name}.onnx")] = place
            if name in CHECKED:
                canter.export(run, path)
            else:
                policy = canter.load(run)
                team, weights = policy.team, policy.weights[SOLO]
                path.write_bytes(Model(team.agents[SOLO], team.numbers, weights, False).content)
    command = [sys.executable, Path(__file__).with_name("standalone.py"), json.dumps(files)]
    actions = json.loads(subprocess.check_output(command, timeout=120))
    return {Path(path).stem: (Path(path).with_suffix(""), actions[path]) for path in files}


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_script_without_canter_plays_the_same_episodes(name, played):
    run, found = played[name]
    policy = canter.load(run)

    def act_in_team(obs, mask):
        return policy.act({"player_1": obs}, {"player_1": mask})["player_1"]

    expected = play(case(name)[0], policy.reset, act_in_team if name in TEAMS else policy.act)
    assert len(found) == len(expected) >= 20
    assert len({json.dumps(action) for action in expected}) > 1
    for ours, theirs in zip(expected, found, strict=True):
        assert ours.keys() == theirs.keys()
        for key in ours:
            np.testing.assert_allclose(theirs[key], ours[key], atol=2e-5, strict=True)


def test_the_cases_cover_every_transform_and_world():
    used = {x if isinstance(x, str) else x["name"] for one in CASES.values() for x in one[2]}
    assert used | {"normalize_observations", "normalize_rewards"} == set(TRANSFORMS)
    assert {one[0] for one in CASES.values()} | {"plain"} == set(WORLDS)
