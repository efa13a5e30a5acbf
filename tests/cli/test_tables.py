from canter.cli import tables
from canter.training.result import Evaluation


def rows(**values):
    numbers = dict.fromkeys(["mean_return", "std_return", "min_return", "max_return", "score"], 0.0)
    blank = dict.fromkeys(Evaluation.__dataclass_fields__, ()) | numbers
    blank |= {"metric": "return", "success_rate": None, "mean_returns": {}}
    return tables.evaluation(Evaluation(**blank | values)).rows


def test_a_game_shows_its_wins_draws_and_losses():
    shown = rows(matches={"x against random": {"wins": 1200, "draws": 2, "losses": 1}})
    assert shown["Games"] == "x against random: 1,200 won, 2 drawn, 1 lost"


def test_agents_returns_are_shown_only_where_they_differ():
    assert rows(mean_returns={"cat": 1.0, "mouse": -2.0})["By agent"] == "cat:1  mouse:-2"
    assert "By agent" not in rows(mean_returns={"cat_0": 1.0, "cat_1": 1.0})
