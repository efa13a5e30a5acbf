"""Atari's standard preprocessing (Mnih et al. 2015), with whole games and their own scores."""

from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from canter.envs.source import Source
from canter.errors import InputError, require_extra

if TYPE_CHECKING:
    from canter.envs.spec import EnvSpec

_SKIPPING_WRAPPERS = {"AtariPreprocessing", "MaxAndSkipObservation", "RepeatAction"}
_IDLE_WRAPPERS = {"OrderEnforcing", "PassiveEnvChecker"}


def preprocessing(source: Source, spec: "EnvSpec") -> dict[str, Any] | None:
    """Return the arguments of `Atari` if it applies. They follow from the spec alone."""
    from canter.envs.spec import AtariSpec

    chosen = source.atari_screen if spec.atari is None else spec.atari
    if chosen is False:
        return None
    skips = _SKIPPING_WRAPPERS.intersection(wrapper.name for wrapper in spec.wrappers)
    if skips or spec.frame_skip > 1 or spec.kwargs.get("frameskip", 1) != 1:
        raise InputError(
            "Atari's preprocessing skips frames, and so does this spec's `frame_skip`, `frameskip` "
            "or wrapper. Leave that out and set `env: {atari: {frame_skip: 4}}`, or do your own "
            "preprocessing with `env: {atari: false}`."
        )
    require_extra("cv2", "atari", "Atari's preprocessing")
    return (AtariSpec() if chosen is True else chosen).model_dump()


def standard_transforms(source: Source, spec: "EnvSpec") -> list[dict[str, Any]]:
    """Return the policy's part of the standard preprocessing, as a spec's `transforms`."""
    if preprocessing(source, spec) is None:
        return []
    transforms: list[dict[str, Any]] = [{"name": "clip_rewards", "low": -1.0, "high": 1.0}]
    if all(wrapper.name != "FrameStackObservation" for wrapper in spec.wrappers):
        transforms.append({"name": "frame_stack", "frames": 4})
    return transforms


class Atari(gymnasium.Wrapper):
    """Drives the emulator itself: the game's `frameskip` is unused, and few screens are read."""

    def __init__(self, env: Any, frame_skip: int, size: int, noops: int, fire: bool) -> None:
        _check(env)
        import cv2
        from ale_py import Action

        super().__init__(env)
        self.observation_space = gymnasium.spaces.Box(0, 255, (size, size), np.uint8)
        self._game = env.unwrapped
        self._skip, self._noops, self._noop = frame_skip, noops, Action.NOOP
        self._actions = [getattr(Action, name) for name in self._game.get_action_meanings()]
        # FIRE and the action after it start whichever games wait, as in Stable-Baselines3.
        self._serve = self._actions[1:3] if fire and self._actions[1] == Action.FIRE else []
        self._screens = tuple(np.zeros((2, *self._game.ale.getScreenDims()), np.uint8))
        self._shrink = lambda screen: cv2.resize(screen, (size, size), interpolation=cv2.INTER_AREA)
        self._lives, self._owed = 0, 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.env.reset(seed=seed, options=options)
        ale = self._game.ale
        noops = self.np_random.integers(1, self._noops + 1) if self._noops else 0
        # Points from before the agent's first step are paid with it.
        self._owed = sum(ale.act(self._noop) for _ in range(noops))
        for screen in self._screens:
            ale.getScreenGrayscale(screen)
        self._owed += sum(map(self._repeat, self._serve))
        self._lives = ale.lives()
        return self._observe(), {"lives": self._lives}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        ale = self._game.ale
        reward, self._owed = self._owed + self._repeat(self._actions[action]), 0
        if self._serve and ale.lives() < self._lives:
            # Otherwise a policy that never fires would wait out the game's 108,000 frames.
            reward += sum(map(self._repeat, (self._noop, *self._serve)))
        self._lives = ale.lives()
        ends = ale.game_over(with_truncation=False), ale.game_truncated()
        return self._observe(), float(reward), *ends, {"lives": self._lives}

    def _repeat(self, action: Any) -> int:
        """Hold an action, and keep the last two screens. A game that is over stands still."""
        ale, reward = self._game.ale, 0
        for _ in range(self._skip - 1):
            reward += ale.act(action)
        ale.getScreenGrayscale(self._screens[0])
        reward += ale.act(action)
        ale.getScreenGrayscale(self._screens[1])
        return reward

    def _observe(self) -> np.ndarray:
        older, newer = self._screens
        return self._shrink(np.maximum(older, newer, out=older))


def _check(env: Any) -> None:
    game = env
    while type(game).__name__ in _IDLE_WRAPPERS:
        game = game.env
    if not ("ale" in vars(game) and isinstance(game.action_space, gymnasium.spaces.Discrete)):
        raise InputError(
            f"`env.atari` needs an ale-py game with discrete actions and no wrapper, not {env}. "
            "Put wrappers in `env.wrappers`, or set `env: {atari: false}`."
        )
