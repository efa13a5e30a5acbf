import pytest

from canter.algorithms.names import PRESETS
from tests.training.runs import small, train


@pytest.mark.slow
@pytest.mark.parametrize(("name", "env"), [("mpdqn", "Moving-v0"), ("mappo", "Spread-v0")])
def test_a_preset_for_hybrid_actions_or_a_team_takes_a_few_updates(name, env):
    spec = small(f"canter/{env}", PRESETS[name]["name"], algorithm={"name": name})
    assert train(spec).result.updates > 0
