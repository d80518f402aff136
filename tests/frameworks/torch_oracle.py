"""What PyTorch itself says of a module: sizes, costs, and by autograd the pixels that a unit reads."""

import random
from functools import partial
from math import prod

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from tests.frameworks.pytorch.measuring import counted_macs

CONVS = {f"conv{kind}{dims}d" for kind in ("", "_transpose") for dims in (1, 2, 3)}
KEPT_AS_IS = {
    "relu", "relu6", "leaky_relu", "prelu", "elu", "selu", "gelu", "silu", "mish", "hardswish", "hardsigmoid",
    "hardtanh", "sigmoid", "tanh", "clamp", "batch_norm", "layer_norm",
}  # fmt: skip
PRODUCTS = {"matmul", "bmm", "einsum", "scaled_dot_product_attention", "multi_head_attention_forward"}
REDUCTIONS = {"mean", "sum", "amax", "var", "std", "norm", "linalg_vector_norm"}


class Linearised(TorchFunctionMode):
    """Runs a module with no activations, sums for maxima, and random positive weights, values and gradients."""

    def __init__(self):
        super().__init__()
        self.global_paths = False  # whether gradients pass global pooling and attention
        self.has_multiplied = False

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(function, "__name__", "").strip("_")
        if "input" in kwargs:
            args = (kwargs.pop("input"),)
        tensors = [
            it for arg in args for it in (arg if isinstance(arg, list | tuple) else [arg]) if torch.is_tensor(it)
        ]
        live = [it for it in tensors if it.requires_grad]
        if not live:
            return function(*args, **kwargs)
        x = live[0]
        if name in ("group_norm", "instance_norm"):
            return x + self.gated(x.mean())
        if name in KEPT_AS_IS:
            return x.clone()
        if name in CONVS or name == "linear":
            args = (*args, kwargs.pop("weight")) if "weight" in kwargs else args
            weight = torch.rand(args[1].shape[0], *[1] * (args[1].ndim - 1)).add(0.5).expand_as(args[1])
            y = function(x, weight, *args[2:], **kwargs)
            return self.refreshed(y)
        if name.startswith("max_pool"):
            return self.summed(function, *args, **kwargs)
        y = function(*args, **kwargs)
        self.has_multiplied |= name in PRODUCTS and len(live) > 1
        if name == "multi_head_attention_forward":
            return self.gated(y[0]), None
        pools = name.startswith("adaptive") and 1 in y.shape[2:]
        reduces = name in REDUCTIONS and x.ndim > 3 and y.numel() * min(x.shape[-2:]) <= x.numel()
        over_space = reduces and not (y.shape[-2:] == x.shape[-2:] or y.shape[1:3] == x.shape[1:3] != (1, 1))
        return self.gated(y) if pools or over_space or (name in PRODUCTS and len(live) > 1) else y

    def refreshed(self, y):
        """New values and gradients of about 1, so that nothing overflows, underflows or cancels."""
        y.data = torch.rand_like(y).add_(0.5)
        y.register_hook(lambda grad: (grad != 0) * torch.rand_like(grad).add_(0.5))
        return y.clone()

    def gated(self, y):
        y.register_hook(lambda grad: (grad != 0) * torch.rand_like(grad) * self.global_paths)
        return y.clone()

    def summed(self, function, x, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, **_):
        dims, size = x.ndim - 2, function(x.detach(), kernel_size, stride, padding, dilation, ceil_mode).shape
        kernel, pads = ((it,) * dims if isinstance(it, int) else tuple(it) for it in (kernel_size, padding))
        padded = functional.pad(x, [n for pad, k in zip(pads[::-1], kernel[::-1]) for n in (pad, pad + 2 * k)])
        ones = torch.ones(x.shape[1], 1, *kernel)
        y = getattr(functional, f"conv{dims}d")(padded, ones, None, stride or kernel, 0, dilation, x.shape[1])
        return self.refreshed(y[tuple(map(slice, size))].clone())


def compare(module, analysis, probes=3):
    """The figures of an analysis that PyTorch contradicts, and how many sizes and fields were compared."""
    nodes, outputs, faults = analysis.trace.nodes, {}, []
    contexts, behind_products = analysis.layers.set_index("layer")["context"], set()

    def record(name, _part, _inputs, y):
        if mode.has_multiplied and name not in outputs:
            behind_products.add(name)
        outputs.setdefault(name, y)
        return y.clone()

    module.eval().requires_grad_(False)
    with torch.backends.mkldnn.flags(enabled=False):  # the counter does not see into its LSTM
        macs = counted_macs(module, torch.zeros(1, analysis.design.channels, *analysis.size))
    for parameter in module.parameters():
        if parameter.squeeze().ndim < 2:  # a scale that starts at 0 would cut its branch off
            parameter.fill_(1)
    for name, part in module.named_modules():
        if isinstance(part, torch.nn.RNNBase):  # small enough that no gate saturates, with a state that lasts
            for parameter in part.parameters():
                parameter.uniform_(0, 1e-3)
        if isinstance(part, torch.nn.modules.conv._ConvNd):
            part.register_forward_hook(partial(record, name))
    x = torch.rand(1, analysis.design.channels, *analysis.size, requires_grad=True)
    with Linearised() as mode:
        module(x.clone())

    def check(what, measured, reported):
        if reported is not None and measured != reported:
            faults.append(f"{what}: measured {measured}, reported {reported}")

    faults += [
        f"{node.name} {node.step.misfit.reason}" for node in analysis.trace.misfits if node.layer.type != "unknown"
    ]
    check("params", sum(parameter.numel() for parameter in module.parameters()), analysis.trace.params)
    check("macs", macs, analysis.trace.macs)
    sized = [name for name in outputs if name in nodes and nodes[name].size]
    has_attention, partitioned = any(node.layer.type == "attention" for node in nodes.values()), set()
    for name in sized:
        node, y = nodes[name], outputs[name]
        shape = y.shape[1], *[1] * (x.ndim - y.ndim), *y.shape[2:]
        if len(y) == 1 and y.ndim <= x.ndim and (shape[1:] == node.size or not has_attention):
            check(f"{name} shape", shape, (node.channels, *node.size))
        else:  # it ran on windows, bins or scores, and its row has the whole map
            check(f"{name} values", y.numel(), node.channels * prod(node.size))
            partitioned.add(name)
        check(
            f"{name} params", sum(it.numel() for it in module.get_submodule(name).parameters(False)), node.step.params
        )

    def box_and_pixels(name, unit):
        (grad,) = torch.autograd.grad(outputs[name][(0, slice(None), *unit)].sum(), x, retain_graph=True)
        places = (grad[0] != 0).any(0).nonzero()
        return tuple((int(axis.min()), int(axis.max())) for axis in places.T if len(axis)), len(places)

    local, draw = [name for name in sized if nodes[name].local and name not in partitioned], random.Random(0)
    whole = [name for name in local if contexts[name] == "whole"]
    # A gate cannot tell a global product from a local one, so it cannot take the global paths alone out of these.
    local = [name for name in local if not (name in whole and name in behind_products)]
    chosen = [local[len(local) * (order + 1) ** 2 // probes**2 - 1] for order in range(probes) if local]
    for name in chosen:
        # Deep fields cover the input, except from a corner.
        unit = tuple(0 if name == chosen[-1] else draw.randrange(length) for length in nodes[name].size)
        place = analysis.locate(name, unit)
        mode.global_paths = name not in whole
        check(f"{name} {unit}", box_and_pixels(name, unit), (place.box or (), place.pixels))
    mode.global_paths = True
    for name in whole[:1]:
        box, _ = box_and_pixels(name, (0,) * len(analysis.size))
        check(f"{name} is global", all(last > 0.8 * length for (_, last), length in zip(box, analysis.size)), True)
    return faults, len(sized), len(chosen)
