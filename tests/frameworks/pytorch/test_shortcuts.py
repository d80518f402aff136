"""The shapes and strides that are worked out without PyTorch, against its CPU kernels."""

import random

import pytest
import torch

from rfreport.readers.pytorch.forms import TensorForm, schema_of
from rfreport.readers.pytorch.shortcuts import shortcut
from rfreport.readers.pytorch.view_shortcuts import view_of

aten = torch.ops.aten


def cases(draw):
    def numbers(count, low=1, high=4):
        return [draw.randint(low, high) for _ in range(count)]

    def near(*shape):
        """Now and then with a length that does not fit."""
        return torch.ones([length + (draw.random() < 0.05) for length in shape])

    batch, channels, height, width = numbers(2, 1, 3) + numbers(2, 1, 7)
    x = draw.choice([near(batch, channels, height, width), near(batch, height, width, channels).permute(0, 3, 1, 2)])
    other = draw.choice([near(*x.shape), near(channels, 1, 1), near(width)])
    tokens = near(batch, 2, height, width)
    return [
        (aten.conv2d.default, x, near(2, channels, *numbers(2)), near(2), numbers(2), numbers(2, 0), numbers(2, 1, 2)),
        (aten.max_pool2d.default, x, numbers(2), numbers(2), numbers(2, 0, 1), numbers(2, 1, 2)),
        (aten.avg_pool2d.default, x, numbers(2), [], numbers(2, 0, 1)),
        (aten.adaptive_avg_pool2d.default, x, numbers(2)),
        (aten.upsample_bilinear2d.vec, x, None, False, [draw.choice([0.3, 0.7, 1.15, 2.0]), 2.0]),
        (aten.upsample_nearest2d.vec, x, numbers(2), None),
        (aten.batch_norm.default, x, None, None, *[near(channels)] * 2, False, 0.1, 1e-5, False),
        (aten.layer_norm.default, x, [width], near(width)),
        (aten.linear.default, x, near(3, width), near(3)),
        (aten.matmul.default, x, near(batch, channels, width, 2)),
        (aten.scaled_dot_product_attention.default, tokens, near(batch, 2, 3, width), near(batch, 2, 3, width)),
        (aten.softmax.int, x, -1),
        (aten.mean.dim, x, [2, -1], draw.random() < 0.5),
        (aten.cat.default, [x, near(batch, 2, height, width)], 1),
        (aten.cat.default, [x[..., ::2, ::2], x[..., ::2, ::2]], draw.choice([1, -1])),
        (aten.index.Tensor, x, [torch.zeros(numbers(draw.randint(0, 2)), dtype=torch.int64)]),
        (aten.add.Tensor, x, other),
        (aten.mul.Tensor, other, x),
        (aten.gelu.default, x),
        (aten.roll.default, x, numbers(2, -3, 3), [2, -1]),
        (aten.masked_fill.Scalar, x, other > 0, -100.0),
        (aten.contiguous.default, x),
        (aten.reshape.default, x, [x.shape[0], -1]),
    ]


def form_of(argument):
    if isinstance(argument, list):
        return tuple(map(form_of, argument))
    return TensorForm.of(argument) if torch.is_tensor(argument) else argument


def steps(form):
    """A dimension of length 1 may have any stride."""
    return [stride for length, stride in zip(form.shape, form.strides) if length > 1]


@pytest.mark.parametrize("order", range(len(cases(random.Random(0)))))
def test_a_shortcut_gives_what_the_kernel_does(order):
    answered = 0
    for seed in range(200):
        function, *args = cases(random.Random(seed))[order]
        schema = schema_of(function)
        if form := shortcut(schema.name, schema.defaults | dict(zip(schema.arguments, map(form_of, args)))):
            real = TensorForm.of(function(*args))
            assert (form.shape, steps(form)) == (real.shape, steps(real)), seed
            answered += 1
    assert answered > 30


def views(draw):
    def place():
        return draw.randint(-4, 3) + (draw.random() < 0.05)

    def bound():
        return draw.choice([None, draw.randint(-7, 7), 2**63 - 1])

    x = torch.ones([draw.choice([1, 2, 3, 4, 6]) for _ in range(4)])
    x = draw.choice([x, x.permute(draw.sample(range(4), 4)), x[:, ::2], x[..., :2], x[:, :1].expand(-1, 3, -1, -1)])
    shape = [1] * draw.randint(1, 6)
    factors = [factor for length in x.shape for factor in {4: (2, 2), 6: (2, 3)}.get(length, (length,))]
    for factor, target in zip(factors, sorted(draw.choices(range(len(shape)), k=len(factors)))):
        shape[target] *= factor
    shape[0] = draw.choice([shape[0], shape[0], -1, 5])
    return [
        (aten.alias.default, x),
        (aten.permute.default, x, [it - draw.choice([0, 4]) for it in draw.sample(range(4), 4)]),
        (aten.transpose.int, x, place(), place()),
        (aten.select.int, x, place(), draw.randint(-3, 3)),
        (aten.slice.Tensor, x, place(), bound(), bound(), draw.randint(0, 3)),
        (aten.view.default, x, shape),
        (aten.reshape.default, x, shape),
    ]


@pytest.mark.parametrize("order", range(len(views(random.Random(0)))))
def test_a_view_has_the_shape_and_all_the_strides_of_the_real_one(order):
    answered = 0
    for seed in range(600):
        function, x, *args = views(random.Random(seed))[order]
        schema = schema_of(function)
        arguments = schema.defaults | dict(zip(schema.arguments, map(form_of, [x, *args])))
        if form := view_of(schema.name, arguments):
            real = function(x, *args)
            assert form == TensorForm.of(real), seed
            assert torch._C._is_alias_of(real, x)
            answered += 1
        elif shortcut(schema.name, arguments):
            assert not torch._C._is_alias_of(function(x, *args), x), seed
    assert answered > 100
