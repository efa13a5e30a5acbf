"""Plays `{FILE: WORLD}`, given as JSON, with only onnxruntime, NumPy and the environment."""

import json
import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from worlds import MOST_ITEMS, WORLDS, named, play

TYPES = {"float": "float32", "double": "float64"}


def zeros(tensor):
    kind = tensor.type.removeprefix("tensor(").removesuffix(")")
    return np.zeros([1, *tensor.shape[1:]], TYPES.get(kind, kind))


def padded(items):
    blank = [{"kind": 0, "place": np.zeros(2)}] * (MOST_ITEMS - len(items))
    columns = {key: [item[key] for item in (*items, *blank)] for key in ("kind", "place")}
    return {"items": columns, "present": np.arange(MOST_ITEMS) < len(items)}


def nest(space, name, outputs):
    parts = getattr(space, "spaces", None)
    if isinstance(parts, dict):
        return {key: nest(part, f"{name}.{key}", outputs) for key, part in parts.items()}
    if parts:
        return tuple(nest(part, f"{name}.{i}", outputs) for i, part in enumerate(parts))
    return outputs[name][0, ...]


def play_file(path, world):
    session, feed = onnxruntime.InferenceSession(path), {}
    names = [x.name for x in session.get_outputs()]

    def reset():
        feed.update({x.name: zeros(x) for x in session.get_inputs()})

    def act(obs, mask):
        obs = obs | {"others": padded(obs["others"])} if world == "sets" else obs
        for name, value in (named("obs", obs) | ({} if mask is None else {"mask": mask})).items():
            feed[name][0] = value
        outputs = dict(zip(names, session.run(None, feed), strict=True))
        feed.update({k.removeprefix("next_"): x for k, x in outputs.items() if "memory" in k})
        return nest(WORLDS[world][1], "action", outputs)

    return play(world, reset, act)


if __name__ == "__main__":
    played = {path: play_file(path, world) for path, world in json.loads(sys.argv[1]).items()}
    assert not {"canter", "jax", "onnx"} & sys.modules.keys()
    print(json.dumps(played))
