"""Running a model in onnxruntime beside its policy, as that plays."""

import collections
import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from gymnasium import spaces

from canter.envs.contract import Envs, Frame
from canter.errors import ExportError
from canter.exporting.model import Model, following
from canter.exporting.noise import NOISE
from canter.exporting.runtime import open_session
from canter.exporting.synthetic import SyntheticEnvs
from canter.spaces.leaves import leaves
from canter.spaces.trees import Array, Tree, tree_where
from canter.training.runtime import as_key, draw_keys

STEPS = 256
TOLERANCE = 1e-3
"""The most that a float may differ, as a share of its range."""
MOST_TIES = 0.02
"""The share of decisions in which a whole number may differ: rounding decides a near tie."""
_BATCH_STEPS = 7

Tensors = dict[str, np.ndarray]


def verify(
    models: Mapping[str, Model], envs: Envs | SyntheticEnvs, seed: np.random.SeedSequence
) -> list["Check"]:
    """Return each group's check, or raise an `ExportError` if a model differs from its policy."""
    checks = {name: Check(model, envs.frames[name]) for name, model in models.items()}
    envs.reset(seed)
    for bits in draw_keys(seed, STEPS):
        envs.step({name: check.step(bits) for name, check in checks.items()})
    for check in checks.values():
        check.finish()
    return list(checks.values())


class Check:
    """Only the policy's actions reach the environment. Each step starts from its memory."""

    def __init__(self, model: Model, frame: Frame) -> None:
        self.decisions = self.ties = 0
        self._model, self._frame, self._session = model, frame, open_session(model.content)
        self._memory = model.agent.init_memory(frame.first.shape)
        self._compiled = jax.jit(self._act)
        self._recent = collections.deque[tuple[Tensors, Tensors]](maxlen=_BATCH_STEPS)
        self._ranges = {
            x.name("action"): np.float64(x.space.high) - x.space.low
            for x in leaves(model.agent.group.action_space)
            if isinstance(x.space, spaces.Box)
        }

    def step(self, bits: Array) -> Tree:
        """Compare the two on what the frame shows, and return the policy's action."""
        model, frame, turn = self._model, self._frame, self._frame.turn
        view = frame.view._replace(privileged=None)
        action, memory, results, noise = jax.device_get(
            self._compiled(model.numbers, model.weights, self._memory, view, frame.first, bits)
        )
        held = [*jax.tree.leaves(self._memory), np.ones_like(turn)]
        arrays = model.view_arrays(view) + [tree_where(np, frame.first, False, x) for x in held]
        given = {x.name: array for x, array in zip(model.seen + model.held, arrays, strict=True)}
        ends = model.actions + [following(x) for x in model.held]
        wanted = {x.name: array for x, array in zip(ends, results, strict=True)}
        if turn.any():
            given[NOISE] = noise
            feed = {x.name: given[x.name][turn].astype(x.dtype) for x in model.inputs}
            expected = {x.name: wanted[x.name][turn].astype(x.dtype) for x in model.outputs}
            self._compare(feed, expected)
            self._recent.append((feed, expected))
        self._memory = jax.tree.map(functools.partial(tree_where, np, turn), memory, self._memory)
        return action

    def finish(self) -> None:
        """Compare the last few steps again as one batch, and judge."""
        if not self._recent:
            raise ExportError(
                f"The file can't be checked, since none of {list(self._model.agent.group.agents)} "
                f"acted in {STEPS} steps. Nothing was written."
            )
        if self.ties > MOST_TIES * self.decisions:
            raise _differs(f"in {self.ties} of {self.decisions} decisions")
        if not self._model.noise.shared:
            feed, expected = jax.tree.map(lambda *xs: np.concatenate(xs), *self._recent)
            if self._differing(feed, expected).sum() > self.ties + 1:
                raise _differs("when it is given a batch")

    def _compare(self, feed: Tensors, expected: Tensors) -> None:
        differing = self._differing(feed, expected)
        self.decisions += len(differing)
        self.ties += int(differing.sum())

    def _differing(self, feed: Tensors, expected: Tensors) -> np.ndarray:
        """Return the rows in which a whole number differs. In the others, no float may."""
        found = dict(zip(expected, self._session.run(list(expected), feed), strict=True))
        differing = np.zeros(len(next(iter(feed.values()))), bool)
        for name, x in expected.items():
            if found[name].shape != x.shape:
                raise _differs(f"in the shape of {name}: {found[name].shape} against {x.shape}")
            if x.dtype.kind != "f":
                differing |= (found[name] != x).reshape(len(x), -1).any(1)
        for name in (name for name, x in expected.items() if x.dtype.kind == "f"):
            ours, theirs = expected[name][~differing].astype(float), found[name][~differing]
            span = self._ranges.get(name, np.inf)
            scale = np.where(span < 1e9, span, np.maximum(np.abs(ours), 1))
            if not (close := np.abs(theirs - ours) <= TOLERANCE * scale).all():
                raise _differs(f"in {name}: {theirs[~close][0]:.6g} against {ours[~close][0]:.6g}")
        return differing

    def _act(
        self, numbers: Array, weights: Any, memory: Any, view: Any, first: Array, bits: Array
    ) -> Any:
        model, noise = self._model, None
        # An accelerator's products are coarser by default than the tolerance allows.
        with jax.default_matmul_precision("highest"):
            action, memory, _ = model.agent.act(
                numbers, weights, memory, view, first, as_key(bits), model.sample
            )
        if model.noise.columns:
            noise = model.noise.drawn(bits, first.size).reshape(*first.shape, -1)
        return action, memory, model.result_arrays(action, memory), noise


def _differs(how: str) -> ExportError:
    return ExportError(
        f"In onnxruntime the file differs from the policy {how}. Nothing was written."
    )
