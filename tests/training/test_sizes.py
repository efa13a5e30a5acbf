import pytest

import canter
from tests.training.runs import contents, train

WIDEST = {"hidden": [16_384] * 64}


@pytest.mark.parametrize(
    ("algorithm", "advice"),
    [
        ({"name": "sac", "critics": 64, "network": WIDEST}, "make algorithm.network smaller"),
        ({"name": "sac", "quantiles": 1_000, "minibatch_size": 10**8}, "algorithm.minibatch_size"),
        ({"name": "ppo", "rollout_steps": 10**6, "minibatch_size": 64}, "algorithm.rollout_steps"),
    ],
)
def test_a_run_that_no_machine_could_hold_is_refused_before_it_is_made(algorithm, advice):
    stacks = [{"name": "frame_stack", "frames": 1_024}] if algorithm["name"] == "ppo" else []
    with pytest.raises(canter.InputError, match=f"would take at least .* GB.*{advice}"):
        train("canter/Moving-v0", algorithm=algorithm, num_envs=100, transforms=stacks)
    assert not contents(".")
