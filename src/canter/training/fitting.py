"""Whether an algorithm can train a problem, and with which settings."""

import contextlib
from collections.abc import Mapping, Sequence

from canter.algorithms.algorithm import JOINING_LAYERS, Algorithm
from canter.algorithms.names import ALGORITHMS, parse_algorithm
from canter.algorithms.offline import Offline
from canter.errors import InputError
from canter.nets.features import count_features
from canter.spaces.group import Group, is_solo
from canter.training.agent import Agent
from canter.training.central import count_privileged
from canter.transforms.transform import Transform


def fit(
    algorithm: Algorithm,
    groups: Mapping[str, Group],
    transforms: Sequence[Transform] = (),
    compiled: bool = False,
    num_envs: int = 1,
) -> Algorithm:
    """Return `algorithm` with every setting resolved for `groups`, or name those that would fit."""
    try:
        return _fit(algorithm, groups, transforms, compiled, num_envs)
    except InputError as error:
        names = algorithms_for(groups, transforms)
        if names and algorithm.name not in names:
            raise InputError(f"{error} These can train it: {', '.join(names)}.") from None
        raise


def algorithms_for(groups: Mapping[str, Group], transforms: Sequence[Transform] = ()) -> list[str]:
    """Return the names of the algorithms that can train `groups`."""
    names = []
    for name in (name for name, cls in ALGORITHMS.items() if not issubclass(cls, Offline)):
        with contextlib.suppress(InputError):
            names.append(_fit(parse_algorithm(name), groups, transforms, False, 1).name)
    return names


def _fit(
    algorithm: Algorithm,
    groups: Mapping[str, Group],
    transforms: Sequence[Transform],
    compiled: bool,
    num_envs: int,
) -> Algorithm:
    if algorithm.asynchrony() and (algorithm.privileged or not is_solo(groups)):
        raise InputError(
            "Asynchronous workers train one agent, with no central critic. Use a synchronous "
            "algorithm, such as ppo."
        )
    privileged = count_privileged(groups) if algorithm.privileged else 0
    agents = [Agent(group, algorithm, transforms, privileged) for group in groups.values()]
    # Each group may refuse, and the one that sees most has the last word on the defaults.
    for agent in sorted(agents, key=lambda agent: count_features(agent.spaces.observation)):
        resolved = algorithm.resolve(agent.spaces, compiled, num_envs)
        if replay := resolved.plan().replay:
            agent.chain.history()
    if replay and replay.joint and (len(groups) > 1 or agent.group.turn_based):
        raise InputError(f"{algorithm.name} needs one group of alike agents, which act at once.")
    if privileged and agent.group.turn_based and agent.group.privileged_space is None:
        raise InputError(
            "With turns, only the mover is observed, so a central critic needs the environment to "
            "have `state()`. Add that, or leave out central_critic."
        )
    if len(agents) == 1:
        return resolved.replace(parameter_mask=agent.parameter_mask)
    if algorithm.network.hidden is None and not resolved.network.hidden:
        return resolved.replace(network=resolved.network.replace(hidden=JOINING_LAYERS))
    return resolved
