"""A spec: everything that decides a run. Only `env` is required."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from canter.algorithms.algorithm import Algorithm
from canter.algorithms.names import ALGORITHMS, DEFAULT, parse_algorithm, parts_of
from canter.envs.naming import load_name
from canter.envs.spec import EnvSpec
from canter.nets.network import Network
from canter.settings import Settings
from canter.training.search_spec import SearchSpec
from canter.transforms.names import parse_transform
from canter.transforms.normalize import NormalizeObservations, NormalizeRewards
from canter.transforms.transform import Transform

_MOST_STEPS, _MOST_IN_A_COLLECTION, _MOST_PROCESSES = 10**15, 100_000_000, 1_024


def _parse_algorithm(value: Any, info: ValidationInfo) -> Algorithm:
    return parse_algorithm(value, info.context or (), load_name)


def _parse_transform(value: Any, info: ValidationInfo) -> Transform:
    return parse_transform(value, info.context or (), load_name)


def _whole_path(value: Any) -> Any:
    is_path = value and isinstance(value, str | os.PathLike)
    return str(Path(value).expanduser().absolute()) if is_path else value


NamedAlgorithm = Annotated[Algorithm, BeforeValidator(_parse_algorithm)]
NamedTransform = Annotated[Transform, BeforeValidator(_parse_transform)]


class EvaluationSpec(Settings):
    """How the best checkpoint is chosen, and how the result is measured."""

    CHANGES_ONLY: ClassVar[tuple[str, ...]] = ("env",)

    episodes: int | None = Field(None, ge=1, le=1_000_000)
    """Episodes behind the result; by default 100 (1,000 on a JAX task), or fewer if slow."""
    env: EnvSpec | None = None
    """Where to evaluate, such as on held-out data; without an `id`, changes to the run's `env`."""
    deterministic: bool | None = None
    """Whether to take the likeliest action; by default yes, unless sampling is clearly better."""
    metric: str = "return"
    """The measure: `return`, a number in `info` summed over the episode, or its `KEY.last`."""
    minimize: bool = False
    """Whether less of the metric is better."""
    every_steps: int | None = Field(None, ge=1, le=_MOST_STEPS)
    """Steps between periodic evaluations; by default from the steps that one takes."""
    periodic_episodes: int | None = Field(None, ge=1, le=1_000_000)
    """Episodes in a periodic evaluation; by default 10, fewer if long, or 128 on a JAX task."""
    max_episode_steps: int = Field(50_000, ge=1, le=100_000_000)
    """The cap at which an evaluation episode is cut off."""


class Spec(Settings):
    """A run's settings."""

    env: EnvSpec
    """The environment."""
    algorithm: NamedAlgorithm = Field(default_factory=lambda: parse_algorithm(DEFAULT))
    """An algorithm's name, or its settings."""
    dataset: str | tuple[str, ...] | None = None
    """Minari ids: what an offline algorithm learns from, or what another's replay begins with."""
    start_from: Annotated[str | None, BeforeValidator(_whole_path)] = None
    """The folder of a run whose best policy this one begins with."""
    transforms: tuple[NamedTransform, ...] = Field((), max_length=64)
    """Transforms between the environment and the policy, which is saved with them."""
    normalize_observations: bool = True
    """Whether observations are standardised by running statistics, after `transforms`."""
    normalize_rewards: bool = True
    """Whether the rewards that are learnt from are scaled. Reported returns never are."""
    steps: int | None = Field(None, ge=1, le=_MOST_STEPS)
    """Stop after this many steps, summed over the copies and rounded up to a whole collection."""
    seconds: float | None = Field(None, gt=0)
    """Stop after training for this long."""
    stop_at: float | None = None
    """Stop when new episodes show that the metric has reached this."""
    schedule_steps: int | None = Field(None, ge=1, le=_MOST_STEPS)
    """The horizon of schedules, which then hold; by default the `steps` that the run began with."""
    seed: int = Field(0, ge=0, lt=2**128)
    """The seed of every random stream."""
    seeds: int | None = Field(None, ge=1, le=10_000)
    """Make it a trial of this many runs, from `seed` upwards; in a search, 2 by default."""
    jobs: int | None = Field(None, ge=1, le=_MOST_PROCESSES)
    """The most runs of a trial or a search at once; by default one for each core."""
    search: SearchSpec | None = None
    """What `canter search` tries. Other commands leave it aside."""
    workers: int | None = Field(None, ge=0, le=_MOST_PROCESSES)
    """Processes that step environments, or act too, beside this one; by default from the cost."""
    cluster: str | None = None
    """The `HOST:PORT` of a Ray cluster, for the workers, or a trial's or a search's seeds."""
    evaluation: EvaluationSpec = EvaluationSpec()
    """How the policy is judged."""
    checkpoint_every_seconds: float = Field(30.0, ge=0)
    """The most training that a killed run loses."""
    tensorboard: bool = False
    """Whether the metrics are written for TensorBoard too, in the run's `tensorboard` folder."""
    format: Literal[1] = 1
    """That of the specs that Canter stores. A spec of your own needs none."""

    @model_validator(mode="after")
    def _limit_products(self) -> Self:
        """Refuse these before any copy is built. `sizes` weighs the rest against the machine."""
        copies = self.env.num_envs or 1
        if (steps := copies * (self.algorithm.rollout_steps or 1)) > _MOST_IN_A_COLLECTION:
            raise ValueError(
                f"env.num_envs times algorithm.rollout_steps is {steps:,} steps, and a collection "
                f"has at most {_MOST_IN_A_COLLECTION:,}."
            )
        each = copies if self.env.process_per_copy else self.workers or 1
        if (processes := each * (self.jobs or 1)) > _MOST_PROCESSES and not self.cluster:
            raise ValueError(
                f"This asks for {processes:,} workers, and one machine has at most "
                f"{_MOST_PROCESSES:,}. Lower jobs, workers or, with process_per_copy, env.num_envs."
            )
        return self

    @classmethod
    def sections(cls) -> Mapping[str, Collection[str]]:
        return {
            "env": EnvSpec.model_fields,
            "algorithm": {key for one in ALGORITHMS.values() for key in one.model_fields},
            "algorithm.network": Network.model_fields,
            "evaluation": EvaluationSpec.model_fields,
            "search": SearchSpec.model_fields,
        }

    def parts(self) -> list[type]:
        return parts_of(self.algorithm, self.transforms)

    def all_transforms(self) -> list[Transform]:
        """Return `transforms`, then the normalisers that are on and not among them already."""
        wanted = [
            (self.normalize_observations, NormalizeObservations()),
            (self.normalize_rewards, NormalizeRewards(gamma=self.algorithm.discount)),
        ]
        given = {type(transform) for transform in self.transforms}
        return [*self.transforms, *(one for on, one in wanted if on and type(one) not in given)]
