"""One group's policy as an ONNX model, with its inputs and outputs named."""

import json
from collections import Counter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import onnx
from jax.errors import InconclusiveDimensionOperation

from canter.errors import InputError
from canter.exporting.flatten import flatten
from canter.exporting.graph import Graph, Port, carrier
from canter.exporting.noise import NOISE, Key, Noise
from canter.exporting.translate import translate
from canter.spaces.leaves import assemble, choice_sizes, leaves
from canter.spaces.transition import View
from canter.spaces.trees import Array, at
from canter.training.agent import Agent, Memory, Weights
from canter.training.runtime import as_key

STARTED = Port("memory.started", np.dtype(bool), ())
"""Memory starts as zeros. Where the policy's own doesn't, this flag has the file fill it in."""


class Model:
    """A row of the batch is one agent of one copy."""

    def __init__(self, agent: Agent, numbers: Array, weights: Weights, sample: bool) -> None:
        self.agent, self.numbers, self.weights, self.sample = agent, numbers, weights, sample
        group, self._fresh = agent.group, agent.init_memory(())
        self.seen, self.actions = (
            [Port(x.name(root), x.space.dtype, x.shape) for x in leaves(space)]
            for root, space in (("obs", group.observation_space), ("action", group.action_space))
        )
        if group.masked:
            self.seen.append(Port("mask", np.dtype(bool), (sum(choice_sizes(group.action_space)),)))
        self.held = [
            Port(_memory_name(path), x.dtype, x.shape)
            for path, x in jax.tree.leaves_with_path(self._fresh)
        ]
        self.held.append(STARTED)
        self.content = self._build().SerializeToString()

    def view_arrays(self, view: View) -> list[Array]:
        """Return a view's array for each of `seen`."""
        group = self.agent.group
        arrays = [at(view.obs, x.path) for x in leaves(group.observation_space)]
        return arrays + [view.mask] * group.masked

    def result_arrays(self, action: Any, memory: Memory) -> list[Array]:
        """Return the array for each of `actions`, and then for each of `held`."""
        arrays = [at(action, x.path) for x in leaves(self.agent.group.action_space)]
        return [*arrays, *jax.tree.leaves(memory), jnp.ones(arrays[0].shape[:2], bool)]

    def _act(self, bits: Array, *arrays: Array) -> list[Array]:
        group, given = self.agent.group, iter([jnp.expand_dims(x, 1) for x in arrays])
        view = View(assemble(group.observation_space, given), next(given) if group.masked else None)
        memory, started = jax.tree.map(lambda _: next(given), self._fresh), next(given)
        blank = not any(map(np.any, jax.tree.leaves(self._fresh)))
        first = jnp.zeros_like(started) if blank else ~started
        action, memory, _ = self.agent.act(
            self.numbers, self.weights, memory, view, first, as_key(bits), self.sample
        )
        return [x.squeeze(1) for x in self.result_arrays(action, memory)]

    def _build(self) -> onnx.ModelProto:
        (rows,) = jax.export.symbolic_shape("batch")
        ports, graph = self.seen + self.held, Graph(rows, self.seen[0].name)
        dtypes = [jax.dtypes.canonicalize_dtype(x.dtype) for x in ports]
        shapes, inputs = [jax.ShapeDtypeStruct((2,), np.uint32)], list[Any]([Key(lambda x: x)])
        for port, dtype in zip(ports, dtypes, strict=True):
            shapes.append(jax.ShapeDtypeStruct((rows, *port.shape), dtype))
            inputs.append(graph.cast(port.name, port.dtype, carrier(dtype)))
        try:
            self.noise, closed = Noise(graph), flatten(self._act, shapes)
        except (TypeError, InconclusiveDimensionOperation) as error:
            error.add_note(
                "In an export the number of rows is a symbol: use x.shape[0], not len(x)."
            )
            raise
        ends = self.actions + [following(x) for x in self.held]
        tensors = translate(graph, self.noise, closed, inputs)
        results = {
            port: graph.cast(x, carrier(aval.dtype), port.dtype)
            for port, x, aval in zip(ends, tensors, closed.out_avals, strict=True)
        }

        # Only memory that can reach an action is kept: not a tally of rewards, for instance.
        kept: list[Port] = []
        for _ in self.held:
            read = graph.reads(results[x] for x in (*self.actions, *map(following, kept)))
            kept = [x for x in self.held if x.name in read]
        noise = [Port(NOISE, np.dtype(np.float32), (self.noise.columns,))]
        self.inputs = self.seen + kept + noise * bool(self.noise.columns)
        self.outputs = self.actions + [following(x) for x in kept]
        ((name, count),) = Counter(x.name for x in self.inputs + self.outputs).most_common(1)
        if count > 1:
            raise InputError(f"Two tensors would be called {name!r}. Rename a key that has a dot.")
        model = graph.model(self.inputs, {x: results[x] for x in self.outputs})
        notes = {
            "algorithm": self.agent.algorithm.name,
            "agents": json.dumps(self.agent.group.agents),
        }
        onnx.helper.set_model_props(model, notes)
        onnx.checker.check_model(model, full_check=True)
        return model


def following(memory: Port) -> Port:
    """Return the output that the next step takes as the input `memory`."""
    return memory._replace(name=f"next_{memory.name}")


def _memory_name(path: Any) -> str:
    return ".".join(["memory", *(jax.tree_util.keystr((key,), simple=True) for key in path[1:])])
