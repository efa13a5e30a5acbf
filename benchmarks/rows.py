"""What a row of the comparison is, and the headline rows."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

Settings = dict[str, Any]


class Entry(NamedTuple):
    """One library's part in a row."""

    library: Literal["Canter", "SB3", "SBX", "Rejax", "TorchRL", "Bare"]
    settings: Settings
    """In the library's own words, for its script in `runners/`."""
    cache: Literal["no", "cold", "warm"] = "no"
    """The state of the compilation cache when the process starts."""
    env: str | None = None
    """Where it isn't the row's."""
    label: str = ""
    threads: tuple[int, ...] = (1, 2)
    """What a peer is tried with. Where one count is known to be its best, only that."""


class Row(NamedTuple):
    title: str
    measure: Literal["rate", "process", "score"]
    """Steps/s once compiled, or a whole process's seconds: for `steps`, or up to `target`."""
    env: str
    steps: int | None
    """For a rate, `None` means as many as a few seconds take."""
    entries: list[Entry]
    target: float | None = None
    kwargs: Settings | None = None
    """The environment's."""
    whole: bool = False
    """Whether the scores after all the `steps` are compared too."""


class PPO(NamedTuple):
    """One PPO in each library's words: separate 64-64 tanh networks, and nothing normalised."""

    copies: int
    rollout_steps: int
    minibatch_size: int
    epochs: int
    gamma: float = 0.99
    gae_lambda: float = 0.95
    learning_rate: float = 3e-4
    entropy_weight: float = 0.0
    decays: bool = False
    """Whether the learning rate and the clip range of 0.2 fall linearly to 0."""

    def canter(self) -> Settings:
        final = 0.0 if self.decays else 1.0
        same = {key: x for key, x in self._asdict().items() if key not in ("copies", "decays")}
        return {
            "algorithm": {
                "name": "ppo",
                "network": {"hidden": [64, 64], "activation": "tanh", "layer_norm": False},
                "clip": 0.2,
                "final_clip_fraction": final,
                "final_learning_rate_fraction": final,
                "value_weight": 0.5,
                "max_gradient_norm": 0.5,
                **same,
            },
            "num_envs": self.copies,
            "normalize_observations": False,
            "normalize_rewards": False,
        }

    def sb3(self) -> Settings:
        """SBX takes the same. The default network of both is the one wanted."""
        return {
            "algorithm": "PPO",
            "n_envs": self.copies,
            "n_steps": self.rollout_steps,
            "batch_size": self.minibatch_size,
            "n_epochs": self.epochs,
            "gamma": self.gamma,
            "gae_lambda": self.gae_lambda,
            "learning_rate": self.learning_rate,
            "clip_range": 0.2,
            "ent_coef": self.entropy_weight,
            "decaying": ["learning_rate", "clip_range"] if self.decays else [],
        }

    def rejax(self) -> Settings:
        """Rejax's clip range can't follow a schedule, so it is constant."""
        minibatches = self.copies * self.rollout_steps // self.minibatch_size
        return {
            "algorithm": "PPO",
            "agent_kwargs": {"hidden_layer_sizes": [64, 64], "activation": "tanh"},
            "num_envs": self.copies,
            "num_steps": self.rollout_steps,
            "num_minibatches": minibatches,
            "num_epochs": self.epochs,
            "gamma": self.gamma,
            "gae_lambda": self.gae_lambda,
            "learning_rate": self.learning_rate,
            "clip_eps": 0.2,
            "ent_coef": self.entropy_weight,
            "max_grad_norm": 0.5,
            "decays": self.decays,
        }


SB3_DEFAULTS = PPO(1, 2048, 64, 10)
WIDE = PPO(64, 64, 1024, 4)
# From hyperparams/ppo.yml in RL Baselines3 Zoo.
ZOO_CARTPOLE = PPO(8, 32, 256, 20, gamma=0.98, gae_lambda=0.8, learning_rate=1e-3, decays=True)
ZOO_LANDER = PPO(16, 1024, 64, 4, gamma=0.999, gae_lambda=0.98, entropy_weight=0.01)


class Replay(NamedTuple):
    """One algorithm that learns from replay, in each library's words: ReLUs, nothing normalised."""

    name: str
    hidden: list[int]
    minibatch_size: int
    rollout_steps: int
    updates: int
    """After each rollout."""
    learning_rate: float
    warm_up_steps: int
    replay_size: int
    own: Settings
    """What Canter must be told besides."""

    def canter(self, copies: int = 1) -> Settings:
        same = {
            key: x for key, x in self._asdict().items() if key not in ("hidden", "updates", "own")
        }
        algorithm = same | {
            "network": {"hidden": self.hidden, "activation": "relu", "layer_norm": False},
            "updates_per_step": self.updates / (self.rollout_steps * copies),
            "final_learning_rate_fraction": 1.0,
            "n_steps": 1,
        }
        raw = {"normalize_observations": False, "normalize_rewards": False}
        return {"algorithm": algorithm | self.own, "num_envs": copies, **raw}

    def sb3(self) -> Settings:
        return {
            "algorithm": self.name.upper(),
            "n_envs": 1,
            "policy_kwargs": {"net_arch": self.hidden},
            "batch_size": self.minibatch_size,
            "train_freq": self.rollout_steps,
            "gradient_steps": self.updates,
            "learning_rate": self.learning_rate,
            "learning_starts": self.warm_up_steps,
            "buffer_size": self.replay_size,
        }


_PLAIN_DQN = {"double": False, "dueling": False, "tau": 1.0, "max_gradient_norm": 10.0}
# From hyperparams/dqn.yml and sac.yml in RL Baselines3 Zoo.
ZOO_DQN = Replay(
    "dqn",
    [256, 256],
    64,
    256,
    128,
    2.3e-3,
    1_000,
    100_000,
    _PLAIN_DQN | {"target_every_updates": 128},
)
ZOO_SAC = Replay("sac", [256, 256], 256, 1, 1, 1e-3, 100, 1_000_000, {"tau": 0.005})
ATARI_DQN = Replay(
    "dqn", [], 32, 4, 1, 1e-4, 200, 100_000, _PLAIN_DQN | {"target_every_updates": 250}
)
ATARI_PPO = PPO(8, 128, 256, 4, learning_rate=2.5e-4, entropy_weight=0.01)
# DI-engine gives half of its 500 updates to each network. One of Canter's trains both.
DI_ENGINE = Replay(
    "mpdqn", [128, 128, 64], 320, 400, 250, 3e-4, 0, 1_000_000, {"tau": 0.001, "noise": 0.1}
)


def replayed(title: str, env: str, replay: Replay, steps: int, *peers: Any) -> Row:
    entries = [Entry("Canter", replay.canter())]
    entries += [Entry(peer, replay.sb3(), threads=(2,)) for peer in peers]
    return Row(title, "rate", env, steps, entries)


def atari_ppo() -> Row:
    ours = ATARI_PPO.canter()
    ours["algorithm"]["network"] = {"hidden": []}
    entries = [Entry("Canter", ours), Entry("SB3", ATARI_PPO.sb3(), threads=(2,))]
    return Row("PPO, Breakout, zoo settings", "rate", "ALE/Breakout-v5", 5_120, entries)


def mpdqn() -> Row:
    """DI-engine isn't among the peers, so SB3's PPO on CartPole is the yardstick."""
    entries = [
        Entry("Canter", DI_ENGINE.canter(8)),
        Entry("SB3", ZOO_CARTPOLE.sb3(), env="CartPole-v1", threads=(1,)),
    ]
    title = "MP-DQN, Moving, DI-engine's settings, against PPO on CartPole"
    return Row(title, "rate", "canter/Moving-v0", 32_000, entries)


def stepped(title: str, env: str, ppo: PPO, steps: int) -> Row:
    peers = [Entry("SB3", ppo.sb3(), threads=(1,)), Entry("SBX", ppo.sb3())]
    return Row(title, "rate", env, steps, [Entry("Canter", ppo.canter()), *peers])


def compiled(name: str, title: str, env: str, ppo: PPO, steps: int) -> Iterator[tuple[str, Row]]:
    ours, theirs = Entry("Canter", ppo.canter()), Entry("Rejax", ppo.rejax())
    yield name, Row(title, "rate", env, steps, [ours, theirs])
    entries = [ours._replace(cache="warm"), theirs, theirs._replace(cache="warm")]
    yield f"{name}-process", Row(f"{title}, whole process", "process", env, 100_000, entries)


def to_score(env: str, target: float, zoo: Settings, budget: int, check_every: int) -> Row:
    """Canter with its defaults, against SB3 with the zoo's settings and its budget of steps."""
    threads = (1,) if zoo["algorithm"] == "PPO" else (2,)
    peer = Entry("SB3", zoo | {"budget": budget, "check_every": check_every}, threads=threads)
    entries = [Entry("Canter", {}, "cold"), Entry("Canter", {}, "warm"), peer]
    return Row(f"{env} to {target:g}", "score", env, None, entries, target)


def compiled_to_score(env: str) -> Row:
    """The same against Rejax, which has a compilation cache too."""
    zoo = ZOO_CARTPOLE.rejax() | {"budget": 100_000, "check_every": 2_048}
    entries = [Entry("Canter", {}, cache) for cache in ("cold", "warm")]
    entries += [Entry("Rejax", zoo, cache, threads=(1,)) for cache in ("cold", "warm")]
    return Row(f"{env} to 475", "score", env, None, entries, 475)


def headline_rows() -> dict[str, Row]:
    cartpole, task = "CartPole-v1", "canter/CartPole-v1"
    return {
        "ppo-zoo": stepped("PPO, CartPole, zoo settings", cartpole, ZOO_CARTPOLE, 51_200),
        "ppo-one-copy": stepped("PPO, CartPole, SB3's defaults", cartpole, SB3_DEFAULTS, 20_480),
        **dict(
            compiled("ppo-compiled", "PPO, compiled, zoo settings", task, ZOO_CARTPOLE, 153_600)
        ),
        **dict(compiled("ppo-wide", "PPO, compiled, 64 copies", task, WIDE, 819_200)),
        "dqn": replayed("DQN, CartPole, zoo settings", cartpole, ZOO_DQN, 12_800, "SB3", "SBX"),
        "sac": replayed("SAC, Pendulum, zoo settings", "Pendulum-v1", ZOO_SAC, 1_000, "SB3", "SBX"),
        "mpdqn": mpdqn(),
        "atari-ppo": atari_ppo(),
        "atari-dqn": replayed(
            "DQN, Breakout, zoo settings", "ALE/Breakout-v5", ATARI_DQN, 1_600, "SB3"
        ),
        "score-cartpole": to_score(cartpole, 475, ZOO_CARTPOLE.sb3(), 100_000, 2_048),
        "score-compiled": compiled_to_score(task),
        "score-pendulum": to_score("Pendulum-v1", -200, ZOO_SAC.sb3(), 20_000, 500),
        "score-lander": to_score("LunarLander-v3", 200, ZOO_LANDER.sb3(), 1_000_000, 49_152),
    }
