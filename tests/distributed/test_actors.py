"""Workers that only act, on this machine."""

import time

import numpy as np
import pytest

import canter
from canter.algorithms.dqn import DQN
from canter.algorithms.exploration import Explorer
from canter.distributed.supervisor import UNTAKEN_REPORTS
from tests.distributed.rooms import all_have_worked, kill_a_worker, once, rooms, wrong_answers
from tests.training.runs import column, press_ctrl_c, resume, saved, simulator, small, train


def test_impala_learns_the_probe_from_unequal_actors_of_which_one_is_killed(capsys):
    spec = rooms("impala") | {"env": {"id": "tests.probes:Rooms", "num_envs": 7}}
    result = canter.train(spec, out="run", callbacks=once(all_have_worked, kill_a_worker)).result
    assert "was lost, and is replaced. The worker of" in capsys.readouterr().err
    assert result.env_steps == result.updates * 7 * 8
    lags = list(column("policy_lag").values())
    assert lags[0] == 0 and 0 < np.median(lags) <= 2 * UNTAKEN_REPORTS
    assert wrong_answers() == {}


def test_actors_go_on_while_the_learner_is_busy_until_the_queue_is_full_and_feed_replay():
    def look(progress):
        ahead, deadline = (1 + UNTAKEN_REPORTS) * 8, time.monotonic() + 60
        while min(progress.envs.call("age")) < ahead and time.monotonic() < deadline:
            time.sleep(0.01)
        time.sleep(0.2)
        assert progress.envs.call("age") == [ahead] * 4

    env = simulator("Cued")
    spec = small(env, "dqn", workers=2, algorithm={"asynchronous": True, "replay_size": 1_000})
    train(spec, callbacks=once(lambda _: True, look))
    assert set(column("policy_lag")) == {32, 64, 96, 128}
    assert saved().arrays["replay/agent/store/rows/stepped"].sum() == 128


@pytest.mark.slow
def test_attributes_hold_from_the_first_episode_of_a_successor_and_of_a_run_without_workers():
    def ask_after_a_loss(progress):
        progress.envs.set_attr("bonus", 100)
        kill_a_worker(progress)
        assert progress.envs.call("bonus_at_reset") == [100] * 4
        press_ctrl_c()

    spec = small("tests.distributed.worlds:Bonus", "impala", workers=1, steps=10**6)
    cut = train(spec, callbacks=once(all_have_worked, ask_after_a_loss)).result
    seen = []
    look = once(lambda _: True, lambda progress: seen.extend(progress.envs.call("bonus_at_reset")))
    resume(workers=0, steps=cut.env_steps + 32, callbacks=look)
    assert seen == [100] * 4


def test_each_actors_exploration_falls_to_its_own_rate():
    def rates(epsilon):
        policy = Explorer(None, epsilon)
        return [DQN(final_epsilon=0.004).for_actor(policy, x).epsilon for x in (0, 0.5, 1)]

    assert rates(1.0) == pytest.approx([1, 1, 1])
    assert rates(0.004) == pytest.approx([0.004, 0.04, 0.4])
