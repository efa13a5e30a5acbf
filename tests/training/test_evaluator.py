"""The evaluator's decisions, given episodes whose scores are scripted."""

import itertools

import numpy as np
import pytest

from canter.envs.contract import Episode
from canter.errors import InputError
from canter.training.evaluator import Evaluator
from canter.training.experience import Played, Player
from canter.training.spec import Spec
from canter.training.standing import Standing


class Script(Player):
    """Its weights are iterators of returns. An episode's profit is minus its return."""

    width = 4

    def __init__(self):
        self.episodes, self.streams = 0, []

    def wave(self, weights, sample, count, cap, seed, halt):
        self.episodes += count
        self.streams.append(seed.spawn_key)
        returns = itertools.islice(weights, count)
        return [Played(Episode(0, x, 1, {"profit": -x}), False, 0) for x in returns]


class Match:
    def __init__(self, stop_at=None, **rules):
        rules = {"periodic_episodes": 2, "deterministic": True} | rules
        spec = {"env": "-", "schedule_steps": 1000, "stop_at": stop_at, "evaluation": rules}
        self.player, self.standing = Script(), Standing()
        self.evaluator = Evaluator(Spec.parse(spec), self.player, self.standing, lambda: False)

    def review(self, weights):
        self.standing.env_steps += 100
        return self.evaluator.review(weights)[1]


def scores(*then, first=()):
    return itertools.chain(first, itertools.cycle(then))


@pytest.mark.parametrize(
    ("later", "target", "met", "episodes"),
    [
        ([1], 1, True, 32),
        ([0], 1, False, 32),
        # A mean of 1 with a deviation of 1 is shown to be above 0.8 by 128 episodes, and not by 64.
        ([0, 2], 0.8, True, 128),
        ([0, 2], 1, False, 256),
    ],
)
def test_a_target_is_met_when_new_episodes_leave_no_doubt(later, target, met, episodes):
    match = Match(stop_at=target)
    assert match.review(scores(*later, first=[100, 100])) is met
    assert match.player.episodes == 2 + episodes


def test_looking_again_and_again_does_not_let_luck_meet_the_target():
    def is_fooled(seed):
        wins = (np.random.default_rng(seed).random(50_000) < 0.9).astype(float)
        match, weights = Match(stop_at=0.95, periodic_episodes=10), scores(*wins.tolist())
        return any(match.review(weights) for _ in range(50))

    assert sum(map(is_fooled, range(100))) <= 10


@pytest.mark.parametrize(("later", "kept_at"), [(1, 100), (9, 200)])
def test_a_best_whose_score_a_resume_dropped_is_scored_again(later, kept_at):
    match = Match()
    match.review(scores(5))
    match.evaluator.best = match.evaluator.best._replace(score=-np.inf)
    match.review(scores(later))
    assert (match.evaluator.best.env_steps, match.evaluator.best.score) == (kept_at, max(5, later))


def test_a_score_below_the_target_costs_no_more_episodes():
    match = Match(stop_at=1)
    assert (match.review(scores(0.9)), match.player.episodes) == (False, 2)


def test_the_weights_that_meet_the_target_replace_luckier_ones():
    match = Match(stop_at=1)
    assert [match.review(scores(0, first=[100, 100])), match.review(scores(1))] == [False, True]
    assert match.evaluator.best.env_steps == 200


@pytest.mark.parametrize(
    ("rules", "best"),
    [
        ({}, 300),
        ({"minimize": True}, 200),
        ({"metric": "profit"}, 200),
        ({"metric": "profit", "minimize": True}, 300),
    ],
)
def test_the_metric_chooses_the_best_checkpoint(rules, best):
    match = Match(**rules)
    for value in (2, 1, 4, 3):
        match.review(scores(value))
    assert match.evaluator.best.env_steps == best


def test_a_target_to_minimise_is_met_from_above():
    match = Match(stop_at=2, minimize=True)
    assert [match.review(scores(3)), match.review(scores(1))] == [False, True]


@pytest.mark.parametrize(("truly", "winner", "result"), [(0, 200, 1), (2, 100, 2)])
def test_a_lucky_best_must_beat_the_last_weights_again(truly, winner, result):
    match, last = Match(episodes=8), scores(1)
    match.review(scores(truly, first=[100, 100]))
    match.review(last)
    match.evaluator.play_off(last)
    best = match.evaluator.best
    assert best.env_steps == winner
    assert match.evaluator.measure(best, 0.0, lambda: False).returns == [result] * 8


@pytest.mark.parametrize(("mean", "winner"), [(1.05, 200), (1.2, 100)])
def test_a_lead_within_one_standard_error_does_not_beat_the_last_weights(mean, winner):
    match, last = Match(), scores(1)
    match.standing.recent = [(0, 0.01, 0)]  # Episodes so short that 100 are affordable.
    match.review(scores(mean - 1, mean + 1, first=[100, 100]))
    match.review(last)
    match.evaluator.play_off(last)
    assert match.evaluator.best.env_steps == winner


def test_choosing_confirming_and_measuring_each_have_their_own_episodes():
    match, weights = Match(stop_at=1), scores(0, 2)
    match.review(weights)
    match.standing.env_steps += 100
    match.evaluator.play_off(weights)
    chosen_on, match.player.streams = match.player.streams, []
    match.evaluator.measure(match.evaluator.best, 0.0, lambda: False)
    assert len(set(chosen_on[:65])) == 1 + 256 // Script.width
    assert len(set(match.player.streams) - set(chosen_on)) == 100 // Script.width


@pytest.mark.parametrize(("algorithm", "sample"), [("bc", True), ("ppo", False)])
@pytest.mark.parametrize("judge", [Evaluator.review, Evaluator.play_off])
def test_only_a_run_on_a_data_set_tries_sampling_with_no_training_episodes(
    judge, algorithm, sample
):
    class Corridor(Script):
        def wave(self, weights, sample, *rest):
            return super().wave(scores(-12 if sample else -100), sample, *rest)

    spec = Spec.parse({"env": "-", "algorithm": algorithm, "schedule_steps": 1000})
    evaluator = Evaluator(spec, Corridor(), Standing(), lambda: False)
    judge(evaluator, None)
    assert evaluator.best.sample is sample


def test_a_misspelt_metric_is_refused_with_the_nearest_name():
    with pytest.raises(InputError, match="Did you mean 'profit'"):
        Match(metric="proft").review(scores(1))
