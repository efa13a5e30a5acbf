"""The ids of the tasks that come with Canter."""

import gymnasium

NAMESPACE = "canter/"

TASKS = {
    "canter/Acrobot-v1": "canter.tasks.classic:Acrobot",
    "canter/CartPole-v1": "canter.tasks.classic:CartPole",
    "canter/MountainCar-v0": "canter.tasks.classic:MountainCar",
    "canter/MountainCarContinuous-v0": "canter.tasks.classic:MountainCarContinuous",
    "canter/Pendulum-v1": "canter.tasks.classic:Pendulum",
    "canter/Moving-v0": "canter.tasks.moving:Moving",
    "canter/Sliding-v0": "canter.tasks.moving:Sliding",
    "canter/HardMove-v0": "canter.tasks.moving:HardMove",
    "canter/Platform-v0": "canter.tasks.platform:Platform",
}
TEAM_TASKS = {"canter/Spread-v0": "canter.tasks.spread:Spread"}
"""These have several agents, so Gymnasium doesn't know them."""
ALL_TASKS = TASKS | TEAM_TASKS


def register() -> None:
    """Make each id known to `gymnasium.make`. Calling this again changes nothing."""
    for env_id in TASKS:
        if env_id not in gymnasium.registry:
            gymnasium.register(env_id, "canter.tasks.as_env:make", kwargs={"task": env_id})
