import json

import pytest

from canter.errors import InputError
from canter.transforms.episodes import FrameStack
from canter.transforms.names import TRANSFORMS, dump_transform, parse_transform
from canter.transforms.transform import Transform

SIZE = {"height": 2, "width": 3}
REQUIRED = {"crop": SIZE, "resize": SIZE, "select": {"keys": "a"}, "rename": {"names": {"a": "b"}}}


class Blur(Transform):
    radius: int = 1


@pytest.mark.parametrize("name", TRANSFORMS)
def test_every_transform_survives_json(name):
    transform = parse_transform({"name": name, **REQUIRED.get(name, {})})
    dumped = json.loads(json.dumps(dump_transform(transform, lambda _: None)))
    assert dumped["name"] == name
    assert parse_transform(dumped) == transform


def test_a_name_a_class_and_an_instance_are_the_same_transform():
    forms = "frame_stack", FrameStack, FrameStack(), {"name": "frame_stack", "frames": 4}
    assert all(parse_transform(form) == FrameStack() for form in forms)


def test_a_users_class_comes_from_parts_before_any_import():
    named = dump_transform(Blur(radius=2), lambda cls: f"mine:{cls.__name__}")
    assert named == {"name": "mine:Blur", "radius": 2}
    assert parse_transform(named, [Blur], pytest.fail) == Blur(radius=2)
    assert parse_transform(named, load={"mine:Blur": Blur}.__getitem__) == Blur(radius=2)
    assert parse_transform(dump_transform(Blur(), lambda _: None), [Blur]) == Blur()


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("mine:Blur", r"parts=\[Blur\]"),
        ("Blur", r"parts=\[Blur\]"),
        ("gray_scale", "Did you mean 'grey_scale'"),
        ({"name": "frame_stack", "frame": 2}, "frame_stack: .*Did you mean 'frames'"),
        ({"name": "resize", "height": 2}, "width: this key is required"),
        ({"frame_stack": 4}, "A transform is a name"),
        ("builtins:int", "not a subclass"),
    ],
)
def test_a_wrong_description_names_the_cause(value, message):
    with pytest.raises(InputError, match=message):
        parse_transform(value, [int])
