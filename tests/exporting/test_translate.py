"""Layers and array functions give the same in onnxruntime as in JAX, for any number of rows."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from canter.errors import InputError
from canter.exporting.flatten import flatten
from canter.exporting.graph import Graph, Port, carrier
from canter.exporting.noise import Noise
from canter.exporting.runtime import open_session
from canter.exporting.translate import translate

RANDOM = np.random.default_rng(0)
FLOAT = np.dtype(np.float32)
nn = eqx.nn


def convert(function):
    """Return the model of a function of one row `[4, 6]`."""
    (rows,) = jax.export.symbolic_shape("batch")
    graph = Graph(rows, "x")
    closed = flatten(jax.vmap(function), [jax.ShapeDtypeStruct((rows, 4, 6), FLOAT)])
    tensors = translate(graph, Noise(graph), closed, ["x"])
    ports = (Port(f"y{i}", carrier(x.dtype), x.shape[1:]) for i, x in enumerate(closed.out_avals))
    return graph.model([Port("x", FLOAT, (4, 6))], dict(zip(ports, tensors, strict=True)))


def layer(cls, *args, **kwargs):
    """Build a layer with random weights from NumPy, since JAX would compile each draw."""

    def draw(x):
        shaped = isinstance(x, jax.ShapeDtypeStruct)
        return RANDOM.normal(0, 0.5, x.shape).astype(x.dtype) if shaped else x

    def build():
        return cls(
            *args, **kwargs, **({} if "Norm" in cls.__name__ else {"key": jax.random.key(0)})
        )

    return jax.tree.map(draw, eqx.filter_eval_shape(build))


def dense():
    mlp, attention = layer(nn.MLP, 6, 3, 8, 1, jax.nn.gelu), layer(nn.MultiheadAttention, 2, 6)
    norms = layer(nn.LayerNorm, (4, 6)), layer(nn.RMSNorm, (4, 6)), layer(nn.GroupNorm, 2, 4)
    table = layer(nn.Embedding, 6, 3)
    return lambda x: [
        jax.vmap(mlp)(x),
        attention(x, x, x, mask=jnp.tril(jnp.ones((4, 4), bool))),
        *(norm(x) for norm in norms),
        jax.vmap(jax.tree.map(jnp.asarray, table))(x.argmax(1)),
        nn.PReLU()(x),
        nn.Dropout(inference=True)(x),
        nn.RotaryPositionalEmbedding(6)(x),
    ]


def convolutions():
    lines = (
        layer(nn.Conv1d, 4, 2, 2, padding=1, dilation=2, groups=2),
        layer(nn.Conv1d, 4, 2, 3, padding="SAME", padding_mode="CIRCULAR"),
        layer(nn.Conv1d, 4, 2, 3, padding=1, padding_mode="REFLECT"),
        nn.AdaptiveAvgPool1d(4),
    )
    planes = (
        layer(nn.Conv2d, 1, 3, (2, 3), stride=(1, 2), padding=((0, 1), (2, 1))),
        layer(nn.ConvTranspose2d, 1, 2, 3, stride=2, padding=1),
        nn.MaxPool2d(3, 2, padding=1),
        nn.AvgPool2d(2, 2),
        nn.AdaptiveMaxPool2d(2),
    )
    solid = layer(nn.Conv3d, 1, 2, 2)
    return lambda x: [
        *(f(x) for f in lines),
        *(f(x[None]) for f in planes),
        solid(x.reshape(1, 2, 2, 6)),
    ]


def loops():
    gru, lstm, zeros = layer(nn.GRUCell, 6, 3), layer(nn.LSTMCell, 6, 3), np.zeros(3, FLOAT)
    return lambda x: [
        *lax.scan(lambda h, row: (gru(row, h), h), zeros, x, reverse=True),
        *lax.scan(lambda h, row: (lstm(row, h), None), (zeros, x[0, :3]), x)[0],
        lax.fori_loop(0, 3, lambda i, y: y * x[i], x[3]),
        lax.cond(x[0, 0] > 0, jnp.sin, jnp.cos, x),
        lax.switch(jnp.int32(2), [jnp.sin, jnp.cos, jnp.tanh], x),
        jax.checkpoint(jnp.exp)(x),
    ]


def activations():
    names = "celu elu hard_swish leaky_relu log_sigmoid log_softmax mish relu6 selu softplus"
    return lambda x: [
        *(getattr(jax.nn, name)(x) for name in names.split()),
        jax.nn.gelu(x, approximate=False),
        lax.erf_inv(jnp.tanh(x)),
        jnp.arctan2(x[0], x[1]),
        jnp.log2(jnp.abs(x) ** 1.5),
        (x + 9) ** -3,
        x % 0.7,
        jnp.nan_to_num(jnp.sqrt(x)),
        jnp.linalg.norm(x, axis=0),
    ]


def indexing():
    def function(x):
        i, order = x[0].argmin(), (x[:, :3] > 0).astype(int) * 5
        return [
            x[::-1, 1::2],
            x[np.array([3, 0]), np.array([1, 5])],
            x[:, i],
            jnp.take_along_axis(x, order, 1),
            jnp.take(x, order + i, axis=1, fill_value=7),
            lax.dynamic_slice(x, (i, i), (2, 3)),
            jnp.pad(x, ((1, 0), (0, 2)), constant_values=3),
            jnp.stack([jnp.tile(x, (2, 1)), jnp.repeat(x, 2, 0)], 1),
            *jnp.unstack(jnp.roll(x, 1, 1).cumsum(1)),
            jnp.einsum("ab,cb,cd->da", x, x, x),
        ]

    return function


def whole_numbers():
    def function(x):
        n = (x * 50).astype(int)
        small = jnp.abs(n).astype(np.uint8)
        return [n // 7, n % -7, small * 3 + 200, small.max(), (x > 2).any(0), (x > 0) == (n < 9)]

    return function


@pytest.mark.parametrize(
    "build", [dense, convolutions, loops, activations, indexing, whole_numbers]
)
def test_the_file_computes_what_jax_does(build):
    function, x = build(), np.random.default_rng(1).normal(size=(3, 4, 6)).astype(FLOAT)
    expected = jax.jit(jax.vmap(function))(x)
    session = open_session(convert(function).SerializeToString())
    for rows in (1, 3):
        for ours, theirs in zip(expected, session.run(None, {"x": x[:rows]}), strict=True):
            assert theirs.shape == ours[:rows].shape
            np.testing.assert_allclose(theirs, np.asarray(ours)[:rows], rtol=1e-4, atol=1e-5)


def test_dead_code_and_constants_leave_no_node_even_without_a_translation():
    def function(x):
        used, _ = jax.jit(lambda a, b: (a, b))(x, jnp.sort(x))
        return [used * (jnp.sort(jnp.arange(6.0) % 4) + 1)]

    model = convert(function)
    assert [node.op_type for node in model.graph.node] == ["Mul", "Identity"]
    (found,) = open_session(model.SerializeToString()).run(None, {"x": np.ones((1, 4, 6), FLOAT)})
    assert found[0, 0].tolist() == [1, 1, 2, 2, 3, 4]


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (jnp.fft.fft, "`.*` on keys or complex numbers"),
        (lambda x: x.astype(int) & 3, "`and` on integers"),
        (lambda x: lax.while_loop(lambda y: y.sum() < 9, jnp.exp, x), "`while`"),
        (lambda x: x.at[0].add(x[1]), "`scatter.add`"),
    ],
)
def test_a_primitive_without_a_translation_is_named(function, name):
    with pytest.raises(InputError, match=name):
        convert(lambda x: [function(x)])
