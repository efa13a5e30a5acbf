"""Each algorithm and feature, small and large, beside a peer or else the bare environment."""

from rows import PPO, Entry, Replay, Row, Settings

USUAL = PPO(8, 128, 256, 4)
UNSEEN = {
    "Walker2d-v5": ("Walker2d-v5", {}, 250),
    "Swimmer-v5": ("Swimmer-v5", {}, 40),
    "Pusher-v5": ("Pusher-v5", {}, -40),
    "LavaGapS5": ("problems.py:minigrid", {"name": "LavaGapS5"}, 0.9),
    "Dynamic-Obstacles-5x5": ("problems.py:minigrid", {"name": "Dynamic-Obstacles-5x5"}, 0.8),
}
"""Tasks that have no part in choosing the defaults, with their arguments and scores.

Each score is the best of a pilot run of SB3, with seed 100 and 70,000 steps, rounded down.
"""
UNSEEN_STEPS = 81_920
OWN_SCHEDULE = {"schedule_steps": 1_000_000}
"""A run to a score gives up where SB3's does, but has the schedule of one with no `steps`."""
BARE = Entry("Bare", {}, threads=(0,))


def row(title: str, problem: str, *entries: Entry, **kwargs: object) -> Row:
    env = problem if "-v" in problem else f"problems.py:{problem}"
    return Row(title, "rate", env, None, list(entries), kwargs=kwargs)


def ppo(
    ours: Settings | None = None, usual: PPO = USUAL, large: bool = False, **theirs: object
) -> list[Entry]:
    settings, threads = usual.canter(), (1, 2) if large else (1,)
    settings["algorithm"]["network"] |= (ours := dict(ours or {})).pop("network", {})
    return [Entry("Canter", settings | ours), Entry("SB3", usual.sb3() | theirs, threads=threads)]


def replay(name: str, own: Settings | None = None, **theirs: object) -> list[Entry]:
    """The sizes are those of Canter's defaults: 16 updates for each 8 steps of 8 copies."""
    same = Replay(name, [128, 128], 128, 8, 16, 1e-3, 256, 100_000, own or {})
    settings = same.sb3() | {"n_envs": 8}
    settings["policy_kwargs"] |= theirs.pop("policy_kwargs", {})
    return [Entry("Canter", same.canter(8)), Entry("SB3", settings | theirs)]


def alone(algorithm: Settings | str, **settings: object) -> list[Entry]:
    """No peer has it, so it runs with its defaults beside its environment's own speed."""
    return [Entry("Canter", {"algorithm": algorithm, **settings}), BARE]


def sizes_and_features() -> dict[str, Row]:
    masked, parallel = ppo(algorithm="MaskablePPO"), ppo()
    parallel.append(
        Entry("SB3", USUAL.sb3() | {"processes": True}, label="SubprocVecEnv", threads=(1,))
    )
    large = ppo(large=True, algorithm="MaskablePPO")
    recurrent = ppo(
        {"network": {"memory": "lstm", "memory_steps": 32}},
        PPO(16, 32, 256, 4),
        algorithm="RecurrentPPO",
        policy="MlpLstmPolicy",
        policy_kwargs={"lstm_hidden_size": 64, "shared_lstm": True, "enable_critic_lstm": False},
    )
    normalized = ppo({"normalize_observations": True, "normalize_rewards": True}, normalize=True)
    return {
        "small": row("PPO, 4 features, 2 actions", "Noise", *ppo()),
        "copies": row("PPO, 256 copies", "Noise", *ppo(None, PPO(256, 16, 1024, 4), True)),
        "features": row("PPO, 1,000 features", "Noise", *ppo(large=True), features=1_000),
        "actions": row("PPO, 2,000 actions", "Noise", *ppo(large=True), actions=2_000),
        "masks": row("PPO, masks of 10 actions", "Masked", *masked, actions=10),
        "masks-large": row("PPO, masks of 2,000 actions", "Masked", *large, actions=2_000),
        "dict": row("PPO, a Dict of 10 parts", "Noise", *ppo(policy="MultiInputPolicy"), keys=10),
        "normalized": row("PPO, normalised, HalfCheetah", "HalfCheetah-v5", *normalized),
        "memory": row("PPO, LSTM, POPGym's RepeatPrevious", "popgym", *recurrent),
        "workers": row("PPO, LunarLander", "LunarLander-v3", *parallel),
        "minigrid": row("PPO, MiniGrid's Empty-8x8", "minigrid", *parallel, BARE),
        "highway": row("PPO, highway-env", "highway", *_highway(), BARE),
    }


def _highway() -> list[Entry]:
    """A step takes milliseconds, so collections are short, and SB3 gets processes too."""
    ours, theirs = ppo(usual=PPO(4, 16, 64, 4), processes=True)
    return [ours, theirs._replace(label="SubprocVecEnv")]


def algorithms() -> dict[str, Row]:
    a2c = PPO(8, 5, 40, 1, gae_lambda=1.0).canter()
    a2c["algorithm"] = {k: x for k, x in a2c["algorithm"].items() if "clip" not in k}
    a2c["algorithm"]["name"] = "a2c"
    pendulum, cartpole, plain = "Pendulum-v1", "CartPole-v1", {"double": False, "dueling": False}
    quantiles = plain | {"distribution": "quantile", "atoms": 50}
    qrdqn = replay("dqn", quantiles, algorithm="QRDQN", policy_kwargs={"n_quantiles": 50})
    crossq = replay("crossq", {"actor_every_updates": 3}, algorithm="CrossQ")
    her = replay("dqn", plain | {"hindsight": 4}, policy="MultiInputPolicy", hindsight=True)
    rows = {
        "a2c": row(
            "A2C",
            cartpole,
            Entry("Canter", a2c),
            Entry("SB3", {"algorithm": "A2C", "n_envs": 8}, threads=(1,)),
        ),
        **{x: row(x.upper(), pendulum, *replay(x)) for x in ("sac", "td3", "ddpg", "tqc")},
        "crossq": row("CrossQ", pendulum, *crossq),
        "dqn-large": row("DQN, 1,000 features", "Noise", *replay("dqn", plain), features=1_000),
        "qrdqn": row("DQN, 50 quantiles", cartpole, *qrdqn),
        "hindsight": row("DQN, hindsight", "bits", *her),
        "prioritized": row(
            "DQN, prioritised", cartpole, *alone({"name": "dqn", "prioritized": True})
        ),
    }
    for name in ("reinforce", "sarsa", "pqn", "a3c", "impala", "dqn", "rainbow", "r2d2"):
        rows[f"{name}-alone"] = row(f"`{name}`", cartpole, *alone(name))
    for name in ("pdqn", "mpdqn"):
        rows[f"{name}-alone"] = row(f"`{name}`", "Noise", *alone(name), kind="hybrid", actions=3)
    return rows


def agents() -> dict[str, Row]:
    same = PPO(16, 128, 256, 8, gamma=0.9, learning_rate=2e-3)
    ours = same.canter()
    # TorchRL's minibatches count steps, and Canter's count each of the three agents' rows.
    ours["algorithm"] |= {"central_critic": True, "minibatch_size": 3 * same.minibatch_size}
    entries = Entry("Canter", ours), Entry("TorchRL", same._asdict()), BARE
    rows = {"spread": row("MAPPO, simple_spread", "spread", *entries)}
    for name, count in (("mappo", 2), ("mappo", 100), ("qmix", 2), ("qmix", 100), ("maddpg", 2)):
        title = f"`{name}`, {count} agents"
        rows[f"{name}-{count}"] = row(title, "Crowd", *alone(name), agents=count)
    return rows


def unseen() -> dict[str, Row]:
    """Each library with its defaults. Then the same steps for both, to compare final scores."""
    rows = {}
    for name, (env, kwargs, target) in UNSEEN.items():
        peer = {"algorithm": "PPO", "n_envs": 1, "check_every": 4_096}
        entries = [Entry("Canter", OWN_SCHEDULE, cache) for cache in ("cold", "warm")]
        entries.append(Entry("SB3", peer, threads=(1,)))
        title = f"{name} to {target:g}"
        rows[name] = Row(title, "score", env, UNSEEN_STEPS, entries, target, kwargs, True)
    return rows


def feature_rows() -> dict[str, Row]:
    tables = {
        "feature": sizes_and_features(),
        "algorithm": algorithms(),
        "agents": agents(),
        "unseen": unseen(),
    }
    return {f"{table}-{name}": x for table, rows in tables.items() for name, x in rows.items()}
