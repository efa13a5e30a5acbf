"""Views to check a model on, where there is no environment, or none that may be stepped."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from canter.envs.contract import Frame
from canter.exporting.model import Model
from canter.spaces.leaves import Leaf, categories, choice_sizes, leaves, zeros
from canter.spaces.transition import View
from canter.spaces.trees import Tree, at

_FIRST_SHARE = 0.05
_WIDEST = 1e9
"""Bounds that are further apart stand for none."""


class SyntheticEnvs:
    """One copy that shows random observations and legal masks, whatever the actions."""

    def __init__(self, models: Mapping[str, Model]) -> None:
        self._models, self.frames = models, dict[str, Frame]()
        for name, model in models.items():
            group = model.agent.group
            batch, options = (1, len(group.agents)), sum(choice_sizes(group.action_space))
            mask = np.ones((*batch, options), bool) if group.masked else None
            view, there = View(zeros(group.observation_space, batch), mask), np.ones(batch, bool)
            reward, ended = np.zeros(batch, np.float32), ~there
            self.frames[name] = Frame(
                view, there.copy(), there, reward, view, ended, ended, there, there
            )

    def reset(self, seed: np.random.SeedSequence) -> None:
        self._rng = np.random.default_rng(seed)
        self._show(first_share=1)

    def step(self, actions: Mapping[str, Tree]) -> None:
        self._show(_FIRST_SHARE)

    def _show(self, first_share: float) -> None:
        for name, frame in self.frames.items():
            model, batch, rng = self._models[name], frame.first.shape, self._rng
            group = model.agent.group
            moments = model.weights.statistics.get("normalize_observations") or {}
            frame.first[...] = rng.random(batch) < first_share
            for leaf in leaves(group.observation_space):
                drawn = _draw(leaf, moments.get(leaf.name("obs")), batch, rng)
                at(frame.view.obs, leaf.path)[...] = drawn
            if frame.view.mask is not None:
                lots = [rng.random((*batch, size)) for size in choice_sizes(group.action_space)]
                legal = [(x > 0.5) | (x == x.max(-1, keepdims=True)) for x in lots]
                frame.view.mask[...] = np.concatenate(legal, -1)


def _draw(leaf: Leaf, moments: Any, batch: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Keep near what training saw, since values that are all clipped would test little."""
    space, shape = leaf.space, batch + leaf.shape
    if options := categories(space):
        count, first = (x.reshape(leaf.shape) for x in options)
        return first + rng.integers(count, size=shape)
    low, high = space.low.astype(float), space.high.astype(float)
    # An earlier transform may have given the normaliser another shape.
    if moments and moments["mean"].shape == leaf.shape[len(leaf.shape) - moments["mean"].ndim :]:
        drawn = rng.normal(moments["mean"], moments["deviation"], shape)
    else:
        bounded, near = high - low < _WIDEST, np.clip(0, low, high)
        ends = np.where(bounded, low, near - 1), np.where(bounded, high, near + 1)
        drawn = rng.uniform(*ends, shape)
    return np.clip(drawn if space.dtype.kind == "f" else np.rint(drawn), low, high)
