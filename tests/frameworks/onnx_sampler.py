"""Random ONNX nodes, with every value of the attributes that change a figure.

Each function appends nodes that read `x` of shape `shape`, and gives their output. Some draws are not valid, and ONNX
Runtime then refuses them.
"""

import numpy as np

END = 2**63 - 1
SCALES = (1, 2, 3, 4, 0.5, 0.25, 1.5, 2.5, 0.7, 1.3, 1.15, 0.6, 1 / 3, 0.1)
COORDINATES = (
    "half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "tf_half_pixel_for_nn", "asymmetric", "align_corners",
)  # fmt: skip


def some(draw, chance, **attributes):
    return {name: value for name, value in attributes.items() if draw.random() < chance}


def window(draw, shape):
    kernel = [draw.randint(1, 4) for _ in shape[2:]]
    attributes = some(draw, 0.7, strides=[draw.randint(1, 4) for _ in kernel])
    attributes |= some(draw, 0.3, dilations=[draw.randint(1, 3) for _ in kernel])
    attributes |= some(draw, 0.4, auto_pad=draw.choice(["SAME_UPPER", "SAME_LOWER", "VALID", "NOTSET"]))
    attributes |= some(draw, 0.5, pads=[draw.randrange(taps) for taps in kernel * 2])
    return kernel, attributes


def conv(draw, net, x, shape):
    kernel, attributes = window(draw, shape)
    groups = draw.choice([1, shape[1]])
    return net.Conv(x, net.weight(2 * groups, shape[1] // groups, *kernel), group=groups, **attributes)


def conv_transpose(draw, net, x, shape):
    kernel, attributes = window(draw, shape)
    strides = attributes.get("strides", [1] * len(kernel))
    target = [
        (length - 1) * step + taps + draw.randint(-3, 1) for length, step, taps in zip(shape[2:], strides, kernel)
    ]
    attributes |= some(draw, 0.3, output_padding=[draw.randrange(step) for step in strides], output_shape=target)
    return net.ConvTranspose(x, net.weight(shape[1], 2, *kernel), group=draw.choice([1, shape[1]]), **attributes)


def pool(draw, net, x, shape):
    kernel, attributes = window(draw, shape)
    op = draw.choice([net.MaxPool, net.AveragePool, net.LpPool])
    return op(x, kernel_shape=kernel, **attributes, **some(draw, 0.4, ceil_mode=1))


def resize(draw, net, x, shape):
    scales = [1.0, 1.0, *(draw.choice(SCALES) for _ in shape[2:])]
    if net.opset < 11:
        op = net.Resize if net.opset == 10 else net.Upsample
        return op(x, scales, mode=draw.choice(["nearest", "linear"]))
    attributes = some(
        draw,
        0.8,
        mode=draw.choice(["nearest", "linear"]),
        coordinate_transformation_mode=draw.choice(COORDINATES),
        nearest_mode=draw.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
    )
    attributes |= some(draw, 0.3, antialias=1)
    if draw.random() < 0.5:
        return net.Resize(x, np.zeros(0), scales, **attributes)
    sizes = [*shape[:2], *(draw.choice([1, draw.randint(2, 30)]) for _ in shape[2:])]
    return net.Resize(x, np.zeros(0), np.zeros(0), sizes, **attributes)


def pad(draw, net, x, shape):
    amounts = [draw.randint(-1, 3) if place > 1 else 0 for place in [*range(len(shape))] * 2]
    mode = draw.choice(["constant", "reflect", "edge"])
    return net.Pad(x, pads=amounts, mode=mode) if net.opset < 11 else net.Pad(x, amounts, mode=mode)


def part(draw, net, x, shape):
    start, end = draw.choice([0, 1, 2, -3, -100]), draw.choice([END, -1, -2, 5, 100, -END])
    return net.Slice(x, [start], [end], [draw.randrange(1, len(shape))], [draw.choice([1, 1, 2, 3, -1])])


def gather(draw, net, x, shape):
    indices = draw.choice([[0], [-1], [0, 1], [1, 1], [-2, -1], [-1, 0], [0, 2], [0, 0, 1, 1], [0, 1, 0, 1]])
    return net.Gather(x, indices, axis=draw.randrange(1, len(shape)))


def regrouped(draw, net, x, shape):
    """An op that keeps the shape, on a view with dimensions that are split and in another order."""
    cut = [shape[0]]
    for length in shape[1:]:
        cut += [2, length // 2][:: draw.choice([1, -1])] if length % 2 == 0 and draw.random() < 0.4 else [length]
    order = [0, *draw.sample(range(1, len(cut)), len(cut) - 1)]
    view, lengths = net.Transpose(net.Reshape(x, cut), perm=order), [cut[place] for place in order]
    ops = [
        lambda: net.MatMul(view, net.weight(lengths[-1], lengths[-1])),
        lambda: net.Mul(view, net.ReduceSum(view, [draw.randrange(1, len(cut))])),
        lambda: net.Add(view, net.Gather(view, [0], axis=draw.randrange(1, len(cut)))),
    ]
    return net.Reshape(net.Transpose(draw.choice(ops)(), perm=np.argsort(order).tolist()), list(shape))


SAMPLERS = (conv, conv_transpose, pool, resize, pad, part, gather, regrouped)
