import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

from canter.errors import InputError
from canter.nets.convolution import Convolution
from canter.nets.encoder import Encoder, OwnEncoder, pictures
from canter.spaces.leaves import zeros
from canter.spaces.sets import set_space

KEY = jax.random.key(0)


def pixels(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


@pytest.mark.parametrize(
    ("space", "found"),
    [
        (pixels(4, 84, 84), (1, 84, 84, "nature")),
        (pixels(210, 160, 3), (0, 210, 160, "nature")),
        (pixels(4, 96, 96, 3), (1, 96, 96, "nature")),
        (pixels(84, 84), (0, 84, 84, "nature")),
        (spaces.Box(0, 1, (10, 10, 12), bool), (0, 10, 10, "small")),
        (spaces.Box(0, 1, (6, 7, 2), np.int8), (0, 6, 7, "small")),
        (spaces.Box(0, 1, (3, 3, 2), np.int8), None),
        (spaces.Box(-1, 1, (50, 40)), None),
        (pixels(4, 128), None),
    ],
)
def test_an_image_and_its_encoder_are_found_from_the_space(space, found):
    picture = pictures(space).get("obs")
    assert (picture and (*picture, picture.usual_encoder)) == found


@pytest.mark.parametrize("kind", ["nature", "impala", "small"])
def test_either_channel_order_gives_the_same_features_inside_a_dict(kind):
    image = np.random.default_rng(0).integers(256, size=(2, 38, 36, 3), dtype=np.uint8)

    def encode(image):
        space = spaces.Dict(image=pixels(*image.shape[1:]), speed=spaces.Box(0, 9, (1,)))
        return Encoder(space, kind, KEY)({"image": image, "speed": np.float32([[7], [8]])})

    last, first = jax.jit(lambda: (encode(image), encode(image.transpose(0, 3, 1, 2))))()
    assert_allclose(last, first, atol=1e-5)
    assert last[:, 0].tolist() == [7, 8] and last[:, 1:].std(0).any()


def test_a_convolution_and_its_gradients_equal_the_strided_one():
    def strided(layer, x):
        weight = layer.weight.reshape(2, 2, 2, 2, 3, 5).swapaxes(1, 2).reshape(4, 4, 3, 5)
        layout = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(x, weight, (2, 2), "VALID", dimension_numbers=layout)

    @jax.jit
    def both():
        layer, x = Convolution(3, 5, 2, KEY, stride=2), jax.random.normal(KEY, (2, 8, 12, 3))
        losses = (
            lambda w, x: jnp.sin(w(x)).sum(),
            lambda w, x: jnp.sin(strided(w, x) + w.bias).sum(),
        )
        return [jax.tree.leaves(jax.value_and_grad(loss, (0, 1))(layer, x)) for loss in losses]

    for ours, theirs in zip(*both(), strict=True):
        assert_allclose(ours, theirs, atol=1e-4)


def test_a_strided_encoder_sees_every_cell_of_a_grid():
    space = spaces.Box(0, 1, (23, 32, 1))
    gradient = jax.jit(jax.grad(lambda grid: Encoder(space, None, KEY)(grid).sum()))
    assert gradient(np.ones(space.shape, np.float32)).all()


def test_a_set_is_read_whatever_its_order_and_padding():
    space = set_space(spaces.Dict(at=spaces.Box(-9, 9, (1,)), kind=spaces.Discrete(2)), 3)
    items = {
        "at": np.float32([[1, 2, 0], [9, 2, 1], [1, 2, 0], [0, 0, 0]])[..., None],
        "kind": np.int32([[0, 1, 0], [1, 1, 0], [1, 0, 0], [0, 0, 0]]),
    }
    obs = {"items": items, "present": np.int8([[1, 1, 0], [0, 1, 1], [1, 1, 0], [0, 0, 0]])}
    one, reordered, other, empty = jax.jit(lambda: Encoder(space, None, KEY)(obs))()
    assert_allclose(one, reordered, atol=1e-6)
    assert not np.allclose(one, other) and not empty.any()


class Dropping(eqx.Module):
    dropout: eqx.nn.Dropout

    def __init__(self, space, key):
        self.dropout = eqx.nn.Dropout(0.5)

    def __call__(self, obs, *, key):
        return self.dropout(obs + 1, key=key)


class Stateful(eqx.Module):
    norm: eqx.nn.BatchNorm

    def __init__(self, space, key):
        self.norm = eqx.nn.BatchNorm(1, "batch", mode="batch")


def test_a_users_dropout_applies_only_while_learning():
    space = spaces.Box(0, 1, (50,))
    encoder, obs = OwnEncoder(space, Dropping, KEY), zeros(space, (2, 3))
    assert set(np.unique(encoder(obs))) == {1}
    assert set(np.unique(encoder(obs, KEY))) == {0, 2}


def test_an_encoder_that_cannot_work_is_refused():
    with pytest.raises(InputError, match="BatchNorm, which would act differently"):
        OwnEncoder(pixels(8, 8, 1), Stateful, KEY)
    with pytest.raises(InputError, match="at least 36, but obs is 8 by 8"):
        Encoder(pixels(8, 8, 1), "nature", KEY)
    with pytest.raises(InputError, match="there is no image"):
        Encoder(spaces.Discrete(3), "impala", KEY)
