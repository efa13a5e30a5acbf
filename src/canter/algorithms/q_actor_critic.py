"""An actor that climbs critics of its actions, learnt from replay: SAC's and DDPG's common part.

Parameters go into the critics, which give a value for each discrete option. So the actor's choices
are judged exactly, by their probabilities, and one code serves discrete, continuous and hybrid
actions. The critics alone train the torso (Yarats et al., 2021).
"""

import abc
from typing import Annotated, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from canter.algorithms.algorithm import ERRORS, UNMEASURED, Decision, Metrics, State, WithCritic
from canter.algorithms.exploration import EXPLORES, Explorer, correlated_noise, draw_choices
from canter.algorithms.losses import mean
from canter.algorithms.off_policy import OffPolicy
from canter.algorithms.optimizer import Moments, Optimizer
from canter.algorithms.q_learning import Q_METRICS
from canter.algorithms.value_heads import Scalar, ValueHead
from canter.errors import InputError
from canter.nets.critics import Critics
from canter.nets.mlp import MLP, Noise
from canter.nets.options import expect
from canter.nets.spaces import Spaces
from canter.nets.torso import Torso
from canter.spaces.actions import Action
from canter.spaces.transition import Replayed, View
from canter.spaces.trees import Tree


class Networks(NamedTuple):
    """A `Torso`, `Critics`, and the algorithm's own actor. A copy may leave some out as `None`."""

    torso: Any
    critics: Any
    actor: Any


class Learner(NamedTuple):
    target: Networks
    critic_moments: Moments
    actor_moments: Moments


class Proposal(NamedTuple):
    """What the actor would do."""

    weights: Array
    """The probability of each option, as a table."""
    parameters: Array
    bonus: Array | float = 0.0
    """What it gains besides the critics' value, such as for entropy."""


class QActorCritic(OffPolicy, WithCritic):
    FIXED = (*OffPolicy.FIXED, "critics", "multi_pass", "noise_steps", "central_critic")
    METRICS: ClassVar = Q_METRICS | OffPolicy.METRICS
    BATCH_NORM: ClassVar[bool] = False

    critics: int = Field(2, ge=1, le=64)
    """Critics, of which targets take the lowest."""
    actor_every_updates: int = Field(1, ge=1, le=2_000_000_000)
    """Updates of the critics for each of the actor."""
    noise_steps: Annotated[int, EXPLORES] = Field(1, ge=1, le=2_000_000_000)
    """About how many steps the noise on parameters persists; more explores further."""
    multi_pass: bool = True
    """Whether each choice's value sees only the parameters that `parameter_mask` gives it."""

    @abc.abstractmethod
    def init_networks(self, spaces: Spaces, key: Array) -> tuple[Networks, Networks]:
        """Return the networks, and their targets."""

    @abc.abstractmethod
    def propose(
        self, networks: Networks, features: Array, mask: Array | None, noise: Array
    ) -> Proposal:
        """Say what to do, given standard normal `noise` for each parameter: zeros for the mode."""

    @abc.abstractmethod
    def propose_next(
        self, state: State, features: Array, mask: Array | None, key: Array
    ) -> Proposal:
        """Say what a target assumes will be done."""

    @abc.abstractmethod
    def actor_loss(
        self, networks: Networks, features: Array, rows: Replayed, key: Array
    ) -> tuple[Array, Metrics]:
        """Return each row's loss, and each row's metrics."""

    def epsilon(self, progress: Array) -> Array:
        return jnp.zeros((), jnp.float32)

    def head(self) -> ValueHead:
        return Scalar()

    def pessimistic(self, q: Array) -> Array:
        """Return the atoms that a target keeps, of all the critics' `q[..., atoms]`."""
        return q.min(-1, keepdims=True)

    def dropout(self, key: Array) -> Noise | None:
        return None

    def defaults(self, spaces: Spaces, compiled: bool, num_envs: int) -> dict[str, Any]:
        if not spaces.action.bounded:
            raise InputError(
                f"{self.name} needs bounds on every continuous action, but the space is "
                f"{spaces.action.space}."
            )
        return super().defaults(spaces, compiled, num_envs)

    def build(self, spaces: Spaces, outputs: int, key: Array) -> Networks:
        """Return a torso, the critics, and an actor that has so many `outputs`."""
        keys, network, atoms = jax.random.split(key, 3), self.network, self.head().atoms
        torso = Torso(spaces, network, keys[0])
        shape = self.critics, atoms, self.multi_pass, self.BATCH_NORM
        critics = Critics(spaces, torso.size, network, keys[1], *shape)
        return Networks(torso, critics, MLP(torso.size, outputs, network, 0.01, keys[2]))

    def init(self, spaces: Spaces, optimizer: Optimizer, key: Array) -> State:
        networks, target = self.init_networks(spaces, key)
        moments = optimizer.init(networks._replace(actor=None)), optimizer.init(networks.actor)
        return State(Explorer.of(networks), Learner(target, *moments))

    def init_memory(self, spaces: Spaces) -> Tree:
        memory = super().init_memory(spaces)
        if self.noise_steps == 1:
            return memory
        return (memory or {}) | {"noise": np.zeros(spaces.action.num_parameters, np.float32)}

    def act(self, policy: Explorer, view: View, memory: Tree, key: Array, sample: bool) -> Decision:
        networks, keys = policy.network, jax.random.split(key, 3)
        spaces = networks.critics.spaces
        features, memory = networks.torso(view, memory)
        noise = still(networks, features)
        if sample and self.noise_steps > 1:
            noise = correlated_noise(memory["noise"], self.noise_steps, keys[0])
            memory = memory | {"noise": noise}
        elif sample:
            noise = jax.random.normal(keys[0], noise.shape)
        weights, parameters, _ = self.propose(networks, features, view.mask, noise)
        choices = spaces.options.only_legal(weights, view.mask).argmax(-1).astype(jnp.int32)
        if sample:
            random = jax.random.bernoulli(keys[1], policy.epsilon, (*features.shape[:-1], 1))
            weights = jnp.where(random[..., None], spaces.options.uniform(view.mask), weights)
            choices = draw_choices(spaces.options, weights, view.mask, keys[2])
            # This makes the noise uniform, and leaves it as persistent as it was.
            parameters = jnp.where(random, jax.lax.erf(noise / 2**0.5), parameters)
        return Decision(Action(choices[..., : len(spaces.action.choice_sizes)], parameters), memory)

    def learn(
        self, state: State, rows: Replayed, optimizer: Optimizer, progress: Array, key: Array
    ) -> tuple[State, Metrics]:
        critic_key, actor_key = jax.random.split(key)
        networks, (target, critic_moments, actor_moments) = state.policy.network, state.learner
        gradients, (learnt, features, metrics) = jax.grad(self.critic_loss, has_aux=True)(
            networks._replace(actor=None), state, rows, critic_key
        )
        learnt, critic_moments, own = self.descend(
            optimizer, learnt, gradients, critic_moments, progress
        )

        def actor_loss(actor: Any) -> tuple[Array, Metrics]:
            losses, own = self.actor_loss(learnt._replace(actor=actor), features, rows, actor_key)
            return mean(losses, rows.counts), {key: mean(x, rows.counts) for key, x in own.items()}

        def improve() -> tuple[Any, Moments, Metrics]:
            gradients, own = jax.grad(actor_loss, has_aux=True)(networks.actor)
            return *self.descend(optimizer, networks.actor, gradients, actor_moments, progress)[
                :2
            ], own

        def wait() -> tuple[Any, Moments, Metrics]:
            shapes = jax.eval_shape(actor_loss, networks.actor)[1]
            return networks.actor, actor_moments, dict.fromkeys(shapes, jnp.float32(UNMEASURED))

        due = critic_moments.updates % self.actor_every_updates == 0
        actor, actor_moments, of_actor = (
            improve() if self.actor_every_updates == 1 else jax.lax.cond(due, improve, wait)
        )
        networks = learnt._replace(actor=actor)
        followed = Networks(
            *(None if old is None else new for old, new in zip(target, networks, strict=True))
        )
        learner = Learner(
            self.follow(target, followed, critic_moments.updates), critic_moments, actor_moments
        )
        return State(Explorer(networks, self.epsilon(progress)), learner), metrics | own | of_actor

    def critic_loss(
        self, learnt: Networks, state: State, rows: Replayed, key: Array
    ) -> tuple[Array, tuple[Networks, Array, Metrics]]:
        """Also return `learnt` with its statistics moved, the features, and metrics."""
        head, keys = self.head(), jax.random.split(key, 3)
        features, after = learnt.torso.along(rows, keys[0])
        # Batch norm undoes a shift of all features. Were the next ones fixed, the gradient would
        # not know that, and the torso would drift without end.
        ahead = learnt.torso.ahead(rows, after, fixed=not self.BATCH_NORM)
        proposal = self.propose_next(
            state, jax.lax.stop_gradient(ahead), rows.next_view.mask, keys[1]
        )
        table, next_table, critics = self.tables(
            learnt.critics, state, features, rows, ahead, proposal.parameters, keys[2]
        )
        q = expect(table, critics.spaces.options.one_hot(rows.action.choices))
        next_q = self.pessimistic(expect(next_table, proposal.weights))
        next_q = jax.lax.stop_gradient(next_q + jnp.asarray(proposal.bonus)[..., None])
        loss = mean(rows.weight * head.loss(q, rows.reward, rows.discount, next_q), rows.counts)
        errors = head.error(q, rows.reward, rows.discount, next_q)
        metrics = {"q_loss": loss, "q": mean(head.value(q), rows.counts), ERRORS: errors}
        return loss, (learnt._replace(critics=critics), features, metrics)

    def tables(
        self,
        critics: Critics,
        state: State,
        features: Array,
        rows: Replayed,
        next_features: Array,
        next_parameters: Array,
        key: Array,
    ) -> tuple[Array, Array, Critics]:
        """Return the values to correct, those to bootstrap from, and the critics after that."""
        noise, next_noise = map(self.dropout, jax.random.split(key))
        table, _ = critics.run(features, rows.action.parameters, noise, rows.action.choices)
        return (
            table,
            state.learner.target.critics(next_features, next_parameters, next_noise),
            critics,
        )

    def probabilities(self, policy: Explorer, view: View, memory: Tree) -> Array:
        spaces = policy.network.critics.spaces
        weights = self._intention(policy.network, view, memory)[1].weights
        return spaces.options.flat(weights)[..., : sum(spaces.action.choice_sizes)].astype(float)

    def value(self, policy: Explorer, view: View, memory: Tree) -> Array:
        features, (weights, parameters, _) = self._intention(policy.network, view, memory)
        return expect(policy.network.critics(features, parameters), weights).mean(-1)

    def _intention(self, networks: Networks, view: View, memory: Tree) -> tuple[Array, Proposal]:
        features, _ = networks.torso(view, memory)
        return features, self.propose(networks, features, view.mask, still(networks, features))


def still(networks: Networks, features: Array) -> Array:
    """Return no noise for each parameter."""
    return jnp.zeros((*features.shape[:-1], networks.critics.spaces.action.num_parameters))
