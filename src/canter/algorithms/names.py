"""The algorithms that a spec can name."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from canter.algorithms.a2c import A2C
from canter.algorithms.a3c import A3C
from canter.algorithms.algorithm import Algorithm
from canter.algorithms.bc import BC
from canter.algorithms.cql import CQL
from canter.algorithms.crossq import CrossQ
from canter.algorithms.ddpg import DDPG
from canter.algorithms.dqn import DQN
from canter.algorithms.impala import IMPALA
from canter.algorithms.iql import IQL
from canter.algorithms.pdqn import PDQN
from canter.algorithms.ppo import PPO
from canter.algorithms.pqn import PQN
from canter.algorithms.qmix import QMIX
from canter.algorithms.reinforce import Reinforce
from canter.algorithms.sac import SAC
from canter.algorithms.sarsa import SARSA
from canter.algorithms.td3 import TD3
from canter.algorithms.td3bc import TD3BC
from canter.errors import InputError, nearest
from canter.settings import Settings, find_part

_CLASSES: tuple[type[Algorithm], ...] = (
    *(PPO, A2C, Reinforce, SARSA, PQN),
    *(DQN, PDQN, SAC, TD3, DDPG, CrossQ, QMIX),
    *(A3C, IMPALA),
    *(BC, IQL, TD3BC, CQL),
)
ALGORITHMS = {cls.default_of("name"): cls for cls in _CLASSES}
PRESETS: dict[str, dict[str, Any]] = {
    "rainbow": {
        "name": "dqn",
        "prioritized": True,
        "noisy": True,
        "distribution": "categorical",
        "final_epsilon": 0.0,
        "exploration_fraction": 0.0,
    },
    "r2d2": {"name": "dqn", "prioritized": True, "n_steps": 5, "network": {"memory": "lstm"}},
    "mpdqn": {"name": "pdqn", "multi_pass": True},
    "mappo": {"name": "ppo", "central_critic": True},
    "maddpg": {
        "name": "ddpg",
        "central_critic": True,
        "n_steps": 1,
        "updates_per_step": 0.1,
        "learning_rate": 2e-3,
        "network": {"layer_norm": False},
    },
    "vdn": {"name": "qmix", "mixer_width": None},
    "tqc": {"name": "sac", "quantiles": 25},
    "droq": {
        "name": "sac",
        "critic_dropout": 0.01,
        "updates_per_step": 4.0,
        "actor_every_updates": 4,
    },
}
"""Variants that are only settings."""
DEFAULT = "ppo"


def parse_algorithm(
    value: Any, parts: Sequence[type] = (), load: Callable[[str], Any] | None = None
) -> Algorithm:
    """Accept an algorithm, its name or its settings.

    A user's own algorithm or encoder is found in `parts`, or imported if `load` is given.
    """
    if isinstance(value, type) and issubclass(value, Algorithm):
        value = value.model_validate({})
    if isinstance(value, Algorithm):
        # Under a built-in name, a subclass would be loaded and resumed as its parent.
        if ALGORITHMS.get(value.name, type(value)) is not type(value) or value.name in PRESETS:
            raise InputError(f"{type(value).__name__} needs a `name` other than {value.name!r}.")
        return value
    settings = dict(value) if isinstance(value, Mapping) else {"name": value}
    name = settings.pop("name", None) or DEFAULT
    if isinstance(name, str) and name in PRESETS:
        return parse_algorithm(_over(PRESETS[name], settings), parts, load)
    network = settings.get("network")
    if isinstance(network, Mapping) and ":" in str(encoder := network.get("encoder")):
        settings["network"] = {
            **network,
            "encoder": find_part(str(encoder), parts, load) or encoder,
        }
    return parse_algorithm(_find(name, parts, load).model_validate(settings, context=parts))


def parts_of(algorithm: Algorithm, transforms: Sequence[object]) -> list[type]:
    """Return the classes that it takes to load a policy with these."""
    found = type(algorithm), algorithm.network.encoder, *map(type, transforms)
    return [part for part in found if isinstance(part, type)]


def _find(name: Any, parts: Sequence[type], load: Callable[[str], Any] | None) -> type[Algorithm]:
    own = (part for part in parts if issubclass(part, Algorithm))
    known = ALGORITHMS | {part.default_of("name"): part for part in own}
    found = (
        name
        if isinstance(name, type)
        else known.get(str(name)) or find_part(str(name), parts, load)
    )
    if found is None:
        names = [*known, *PRESETS]
        raise InputError(
            f"There is no algorithm {name!r}.{nearest(str(name), names)} The algorithms are: "
            f"{', '.join(names)}. From Python, give a class of your own in `parts`."
        )
    if not (isinstance(found, type) and issubclass(found, Algorithm)):
        raise InputError(f"{name} is not a subclass of canter.parts.Algorithm.")
    return found


def _over(preset: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """A user's `network` changes the preset's, rather than replacing it."""
    network = settings.get("network", {})
    if isinstance(network, Settings):
        network = network.given()
    if isinstance(network, Mapping):
        network = preset.get("network", {}) | dict(network)
    return preset | settings | {"network": network}
