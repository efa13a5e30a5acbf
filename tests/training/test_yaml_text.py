import json

import pytest

from canter.errors import InputError
from canter.training.yaml_text import parse_yaml, write_yaml


def doubling(first, line, times=30):
    """Return a small text in which each line stands for two of the one before."""
    return "\n".join(
        [f"a0: &a0 {first}", *(f"a{i + 1}: &a{i + 1} {line % (i, i)}" for i in range(times))]
    )


@pytest.mark.parametrize(
    "text",
    [
        doubling("[0]", "[*a%d, *a%d]"),
        doubling("{x: 0}", "{<<: [*a%d, *a%d]}"),
        doubling("[0]", "{? [*a%d, *a%d]: 0}"),
        doubling("x" * 2_000, "[*a%d, *a%d]", 10),
        doubling("[0]", "[[[[[*a%d, %d]]]]]", 8),
        "env: &env {kwargs: *env}",
        "[\n" * 100_000,
        "".join(f"{' ' * i}a:\n" for i in range(33)),
    ],
    ids=["lists", "merges", "keys", "text", "depth by alias", "cycle", "brackets", "indents"],
)
def test_a_small_text_that_stands_for_too_much_is_refused(text):
    with pytest.raises(InputError, match="spec is past the limits of 1 MiB, 100,000 values and 32"):
        parse_yaml(text, "spec")


def test_what_is_within_the_limits_is_read():
    deepest = "".join(f"{' ' * i}a:\n" for i in range(32))
    assert parse_yaml(write_yaml(parse_yaml(deepest, "")), "") == parse_yaml(deepest, "")
    shared = parse_yaml("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}", "")
    assert shared == {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}}


@pytest.mark.parametrize(
    "text",
    ["a: 0x" + "f" * 9_000, "a: !!int ''", "a: !!bool maybe", "? {a: [1]}\n: 1", "a: 2020-13-45"],
)
def test_what_cannot_be_a_value_is_refused(text):
    with pytest.raises(InputError, match="spec isn't valid YAML or JSON"):
        parse_yaml(text, "spec")


@pytest.mark.parametrize(("word", "meant"), [("no", "false"), ("On", "true"), ("None", "null")])
def test_a_word_that_looks_like_a_value_never_reaches_an_environment_unquoted(word, meant):
    with pytest.raises(InputError, match=f"line 2: {word} would .* Write {meant}, or '{word}'"):
        parse_yaml(f"env:\n  kwargs: {{windy: [{word}]}}", "spec")
    with pytest.raises(InputError, match="as text"):
        parse_yaml(word, "--set", ["reset_options", "windy"])
    values = {"kwargs": {word: word}, "opponent": word}
    assert parse_yaml(f"kwargs: {{{word}: '{word}'}}\nopponent: {word}", "") == values
    assert parse_yaml(write_yaml(values), "") == values


def test_json_gives_back_a_character_that_it_escaped_in_two_halves():
    assert parse_yaml(json.dumps({"name": "🏇"}), "") == {"name": "🏇"}


@pytest.mark.parametrize("large", [[0] * 100_000, "x" * 2**20], ids=["values", "bytes"])
def test_nothing_is_written_that_could_not_be_read(large):
    with pytest.raises(InputError, match="would be past the limits"):
        write_yaml({"kwargs": {"data": large}})
