"""The groups of a PettingZoo environment: the ones it declares, or agents that are alike."""

import itertools
import re
from collections.abc import Mapping
from typing import Any

from gymnasium import Space, spaces

from canter.envs.actions import read_parameter_mask, usable_actions
from canter.envs.layers import attribute
from canter.envs.observations import check_dropped, usable_observations
from canter.envs.plan import Plan, is_turn_based
from canter.errors import InputError
from canter.spaces.group import SOLO, Group
from canter.spaces.leaves import choice_sizes
from canter.spaces.transition import MASK_KEY


def declared_groups(env: Any) -> Mapping[Any, Any] | None:
    groups = attribute(env, "groups")
    return groups if isinstance(groups, Mapping) else None


def find_groups(env: Any, plan: Plan, masked: bool, state: Space | None) -> dict[str, Group]:
    """Return the groups of `env`. `masked` says that it gives masks outside its observations."""
    agents = list(getattr(env, "possible_agents", ()))
    if not agents:
        raise InputError("List every agent that can appear in the environment's possible_agents.")
    both = {agent: (env.observation_space(agent), env.action_space(agent)) for agent in agents}
    check_dropped([observations for observations, _ in both.values()], plan.drop_observations)
    members = _members(env, plan, both)
    groups, cycles = {}, attribute(env, "max_cycles")
    for name, group in members.items():
        if not group or any(both[agent] != both[group[0]] for agent in group):
            raise InputError(
                f"The group {name!r} shares one policy, so it needs agents with the same spaces. "
                "Put those that differ in groups of their own."
            )
        observations, actions = both[group[0]]
        in_obs = isinstance(observations, spaces.Dict) and MASK_KEY in observations.spaces
        groups[str(name)] = Group(
            usable_observations(observations, plan.drop_observations, plan.max_items),
            usable_actions(actions),
            tuple(map(str, group)),
            (masked or in_obs) and bool(choice_sizes(actions)),
            read_parameter_mask(attribute(env, "parameter_mask")),
            is_turn_based(env),
            state,
            plan.time_limit or (cycles if isinstance(cycles, int) else None),
        )
    return groups


def solo_spaces(observations: Space, actions: Space, plan: Plan) -> tuple[Space, Space]:
    """Return the spaces of an environment with one agent, as Canter holds them."""
    if plan.groups is not None:
        raise InputError("`env.groups` is for several agents, and this environment has one.")
    check_dropped([observations], plan.drop_observations)
    kept = usable_observations(observations, plan.drop_observations, plan.max_items)
    return kept, usable_actions(actions)


def _members(env: Any, plan: Plan, both: dict[Any, Any]) -> dict[Any, list[Any]]:
    agents = {str(agent): agent for agent in both}
    if plan.groups is not None and plan.episode_ends == "group":
        raise InputError(
            "With `episode_ends: group` the environment resets the groups that it declares, so "
            "`env.groups` can't change them."
        )
    if isinstance(plan.groups, str):
        return {name: [agent] for name, agent in agents.items()}
    members = (declared_groups(env) or _alike(both)) if plan.groups is None else plan.groups
    if sorted(map(str, itertools.chain(*members.values()))) != sorted(agents):
        whose = "The environment's groups" if plan.groups is None else "`env.groups`"
        raise InputError(
            f"{whose}, {members}, must hold each of the possible_agents, {list(both)}, "
            "exactly once."
        )
    return {name: [agents[str(agent)] for agent in group] for name, group in members.items()}


def _alike(both: dict[Any, Any]) -> dict[str, list[Any]]:
    """Put `red_0` with `red_1` as `red`, and a `red_2` with other spaces in `red-2`."""
    members: dict[str, list[Any]] = {}
    for agent, own in both.items():
        stem = re.sub(r"[-_ ]?\d+$", "", str(agent)) or SOLO
        names = (stem if n == 1 else f"{stem}-{n}" for n in itertools.count(1))
        name = next(x for x in names if x not in members or both[members[x][0]] == own)
        members.setdefault(name, []).append(agent)
    return members
