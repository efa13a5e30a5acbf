import json
from pathlib import Path

import numpy as np
import pytest

from canter.envs.spec import EnvSpec
from canter.errors import InputError
from canter.request import Request, spec_values
from canter.training.spec_file import (
    differences,
    merge,
    nest,
    read_spec,
    read_stored_spec,
    to_values,
    to_yaml,
)

VALUES = {"env": {"id": "Café-v0"}, "algorithm": {"name": "ppo", "clip": 0.001}, "steps": 1e6}
YAML = "# A comment.\nenv: Café-v0\nalgorithm:\n  name: ppo\n  clip: 1e-3\nsteps: 1e6\n"
JSON = json.dumps(VALUES, indent=2, ensure_ascii=False)


def read(content):
    Path("spec.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_spec(Path("spec.yaml"))


@pytest.mark.parametrize("text", [YAML, JSON], ids=["yaml", "json"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_spec_reads_the_same_however_it_was_saved(text, encoding, newline):
    assert read(text.replace("\n", newline).encode(encoding)) == VALUES


def test_json_may_be_indented_with_tabs():
    assert read(json.dumps(VALUES, indent="\t")) == VALUES


def test_what_is_written_reads_back_in_its_order():
    values = {"z": "1e3", "y": "no", "x": 1e-7, "w": None, "v": [[1, 0]], "u": "é: #"}
    assert list(read(to_yaml(values)).items()) == [*values.items(), ("format", 1)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "should hold keys and values"),
        ("- env", "should hold keys and values"),
        ("env: a\nsteps: [1", "(?s)isn't valid YAML or JSON.*line 2"),
        ("steps: 1\nsteps: 2", 'duplicate key "steps"'),
        ("env: !!python/name:os.getcwd", "isn't valid YAML or JSON"),
        ("env:\xa0a\nsteps: 1", "It has a no-break space"),
        ('{\n  // Mine.\n  "env": "a"\n}', "A comment starts with #"),
        (b"env: caf\xe9", "Save it as UTF-8"),
        ("env: a\nlater: 1\nformat: 2", "has format 2, .* Upgrade Canter"),
        ("env: " + "[" * 40 + "]" * 40, "past the limits"),
        ("#" * 2**20 + "\n", "larger than the limit of 1 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_is_no_spec_is_refused_by_name(content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(content)
    assert "spec.yaml" in str(caught.value)


def test_a_section_whose_lines_are_all_commented_out_is_left_out():
    text = "env:\n  id: A\n  kwargs:\n    # size: 3\nevaluation:\n  # episodes: 5\n"
    assert read(text) == {"env": {"id": "A"}}


def test_a_stored_spec_that_is_cut_off_anywhere_is_refused():
    whole = to_yaml({"env": {"id": "A"}, "algorithm": {"gamma": 0.125}, "seed": 10}).rstrip()
    for end in range(len(whole)):
        Path("spec.yaml").write_bytes(whole[:end])
        with pytest.raises(InputError, match=r"spec\.yaml"):
            read_stored_spec(Path("spec.yaml"))


def test_a_setting_that_an_earlier_release_lacked_counts_as_its_default():
    def changes(**settings):
        spec = Request.of(values, settings).spec
        return differences(old, to_values(spec), like=spec)

    values = {"env": "A", "transforms": ["frame_stack"], "evaluation": {"env": "B"}}
    old = to_values(Request.of(values, {}).spec)
    del old["tensorboard"], old["algorithm"]["network"], old["transforms"][0]["frames"]
    del old["algorithm"]["max_gradient_norm"], old["env"]["frame_skip"]
    assert changes() == []
    assert changes(transforms=[{"name": "frame_stack", "frames": 9}]) == ["transforms"]
    assert changes(algorithm={"max_gradient_norm": None}) == ["algorithm.max_gradient_norm"]
    assert changes(algorithm={"network": {"memory": "gru"}}) == ["algorithm.network.memory"]
    # Left out, evaluation's would follow the run's own.
    assert changes(evaluation={"env": {"frame_skip": 1}}) == ["evaluation.env.frame_skip"]


@pytest.mark.parametrize("make", [np.array, tuple, np.float32], ids=lambda make: make.__name__)
def test_data_that_a_spec_cannot_hold_still_tells_two_runs_apart(make):
    def values(*data):
        return to_values(Request.of({"env": "A"}, {"kwargs": {"prices": make(data)}}).spec)

    assert differences(values(1, 2), values(1, 2)) == []
    assert differences(values(1, 2), values(1, 3)) == ["env.kwargs.prices"]


def test_a_file_is_found_beside_the_spec_that_names_it():
    Path("project").mkdir()
    Path("project/maze.py").touch()
    Path("project/spec.YML").write_text("env: {id: 'maze.py:Maze', kwargs: {a: 'maze.py:Maze'}}")
    assert spec_values("project/spec.YML")["env"] == {
        "id": str(Path("project/maze.py:Maze").absolute()),
        "kwargs": {"a": "maze.py:Maze"},
    }


def test_a_change_keeps_the_rest_of_its_section_and_leaves_the_original():
    base = {"env": {"id": "A", "num_envs": 2}, "algorithm": {"network": {"hidden": [8, 8]}}}
    before = json.dumps(base)
    changed = merge(base, {"env": "B"} | nest("algorithm.network.activation", "relu"))
    assert changed == {
        "env": {"id": "B", "num_envs": 2},
        "algorithm": {"network": {"hidden": [8, 8], "activation": "relu"}},
    }
    assert differences(base, changed) == ["env.id", "algorithm.network.activation"]
    assert json.dumps(base) == before


def test_every_setting_of_an_environment_survives_the_file():
    env = {
        "id": "Made-v0",
        "kwargs": {"sizes": [1, 2]},
        "num_envs": 2,
        "episode_ends": "group",
        "groups": {"team": ["a", 1]},
        "opponent": "random",
        "opponent_agents": ["a"],
        "atari": {"size": 42},
        "wrappers": [{"name": "ClipReward", "kwargs": {"max_reward": 1}}],
        "reset_options": {"level": 1},
        "drop_observations": ["mission"],
        "replay_actions": False,
    }
    env |= dict.fromkeys(["frame_skip", "time_limit", "max_items", "timeout_seconds"], 3)
    env |= dict.fromkeys(["restart", "process_per_copy"], True)
    assert env.keys() == EnvSpec.model_fields.keys()
    spec = Request.of({"env": env, "evaluation": {"env": env}}, {}).spec
    again = Request.of(read(to_yaml(to_values(spec))), {}).spec
    assert (again.env, again.evaluation.env) == (spec.env, spec.env)
