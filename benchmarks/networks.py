"""Configs to time."""

from itertools import product

_RELEASED_RESNET = "../released/resnet50.yaml"  # as `release.its_configs` places it
_SCALES = {"width": range(16, 116, 4), "depth": range(2, 12), "stem": (3, 5, 7, 9)}
_SCALED = """override:
  conv1: {{channels: {width}, kernel: {stem}}}
  layer1: {{with: {{width: {width}}}}}
  layer2: {{with: {{width: {double}}}}}
  layer3: {{repeat: {depth}, with: {{width: {fourfold}}}}}
"""


def deep(convolutions: int, size: int = 224) -> str:
    """ResNet-50 with more blocks in its third stage."""
    blocks = 6 + (convolutions - 53 + 2) // 3
    return f"model: resnet50\ninput: {{sizes: [{size}]}}\noverride: {{layer3: {{repeat: {blocks}}}}}\n"


def variant(index: int) -> str:
    """One of many different ResNet-50s, at its three sizes."""
    kernel = 3 + 2 * (index % 3)
    return (
        f"extends: {_RELEASED_RESNET}\noverride:\n  conv1: {{channels: {16 + index}}}\n"
        f"  layer{1 + index % 4}.1.conv2: {{kernel: {kernel}, pad: {kernel // 2}}}\n"
    )


def sweep(count: int) -> str:
    """The same ResNet-50s as the first `count` of `variant`, in one config."""
    stages = range(1, 5)
    lines = [f"extends: {_RELEASED_RESNET}", "params: {width: 64, kernel1: 3, kernel2: 3, kernel3: 3, kernel4: 3}"]
    lines += ["override:", "  conv1: {channels: $width}"]
    lines += [f"  layer{stage}.1.conv2: {{kernel: $kernel{stage}, pad: $kernel{stage} // 2}}" for stage in stages]
    lines += ["sweep:"]
    lines += [f"  - {{width: {16 + index}, kernel{1 + index % 4}: {3 + 2 * (index % 3)}}}" for index in range(count)]
    return "\n".join(lines) + "\n"


def scaled_variants() -> list[str]:
    """1,000 ResNets of other widths and depths."""
    return [
        f"extends: {_RELEASED_RESNET}\n"
        + _SCALED.format(width=width, double=2 * width, fourfold=4 * width, depth=depth, stem=stem)
        for width, depth, stem in product(*_SCALES.values())
    ]


def scaled_sweep() -> str:
    """The same ResNets as `scaled_variants`, in one config."""
    edits = _SCALED.format(width="$width", double="2 * $width", fourfold="4 * $width", depth="$depth", stem="$stem")
    grid = {name: list(values) for name, values in _SCALES.items()}
    return f"extends: {_RELEASED_RESNET}\nparams: {{width: 64, depth: 6, stem: 7}}\n{edits}sweep: {grid}\n"


def small(index: int) -> str:
    """One of many different networks of three layers."""
    first, last = f"type: conv, kernel: 3, channels: {index + 1}", f"type: conv, kernel: {1 + index % 5}, channels: 8"
    return _network(64, [first, "type: maxpool, kernel: 2", last])


def with_outputs(count: int) -> str:
    """A chain of convolutions, with a head on each."""
    layers = ["name: trunk0, type: conv, kernel: 3, pad: 1, channels: 8"]
    for place in range(1, count + 1):
        layers.append(f"name: trunk{place}, type: conv, from: trunk{place - 1}, kernel: 3, pad: 1, channels: 8")
        layers.append(f"name: head{place}, type: conv, kernel: 1, channels: 2")
    return _network(128, layers)


def with_overrides(count: int) -> str:
    """As many layers, each with an override of its own."""
    layers = [f"name: conv{place}, type: conv, kernel: 1, channels: 8" for place in range(count)]
    edits = "".join(f"  conv{place}: {{kernel: 3, pad: 1}}\n" for place in range(count))
    return f"{_network(64, layers)}override:\n{edits}"


def with_sizes(count: int) -> str:
    return f"model: resnet50\ninput: {{sizes: {[224 + 7 * place for place in range(count)]}}}\n"


def with_dilations(count: int) -> str:
    """Four stages, each of so many dilated convolutions side by side. The rates of two stages share no step."""
    layers = ["name: join0, type: conv, kernel: 3, pad: 1, channels: 8"]
    for stage, step in enumerate((5, 9, 13, 17), start=1):
        rates = {f"stage{stage}_{place}": 1 + step * place for place in range(count)}
        window = f"type: conv, from: join{stage - 1}, kernel: 3, channels: 8"
        layers += [f"name: {name}, {window}, dilation: {rate}, pad: {rate}" for name, rate in rates.items()]
        layers.append(f"name: join{stage}, type: concat, from: [{', '.join(rates)}]")
    return _network(1024, layers)


def from_module(args: str) -> str:
    """Of `MODULE`, saved as `model.py` beside the config's folder."""
    return f"model: ../model.py:stack\nargs: {args}\ninput: {{sizes: [128]}}\n"


def module_sweep(count: int) -> str:
    return from_module("{depth: $depth}") + f"params: {{depth: 4}}\nsweep: {{depth: {[*range(1, count + 1)]}}}\n"


def _network(size: int, layers: list[str]) -> str:
    return f"input: {{channels: 3, sizes: [{size}]}}\nlayers:\n" + "".join(f"  - {{{layer}}}\n" for layer in layers)


MODULE = """
from torch import nn

def stack(depth):
    blocks = [nn.Sequential(nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU()) for _ in range(depth)]
    return nn.Sequential(nn.Conv2d(3, 16, 3, stride=2, padding=1), *blocks)
"""
DENSENET_264 = """
input: {channels: 3, sizes: [224]}
blocks:
  dense:
    layers:
      - {name: norm1, type: batchnorm}
      - {name: conv1, type: conv, kernel: 1, channels: 128, norm: batchnorm, activation: relu}
      - {name: conv2, type: conv, kernel: 3, pad: 1, channels: 32, bias: false}
      - {name: cat, type: concat, from: [input, conv2]}
  transition:
    params: {width: 128}
    layers:
      - {name: conv, type: conv, kernel: 1, channels: $width, bias: false}
      - {name: pool, type: avgpool, kernel: 2}
layers:
  - {name: conv0, type: conv, kernel: 7, stride: 2, pad: 3, channels: 64, norm: batchnorm}
  - {name: pool0, type: maxpool, kernel: 3, stride: 2, pad: 1}
  - {name: block1, block: dense, repeat: 6}
  - {name: transition1, block: transition}
  - {name: block2, block: dense, repeat: 12}
  - {name: transition2, block: transition, with: {width: 256}}
  - {name: block3, block: dense, repeat: 64}
  - {name: transition3, block: transition, with: {width: 1152}}
  - {name: block4, block: dense, repeat: 48}
  - {name: pool, type: globalpool}
  - {name: classifier, type: dense, channels: 1000}
"""
LARGE = {
    "ResNet-1001": deep(1001),
    "DenseNet-264": DENSENET_264,
    "U-Net at 4096x4096": "model: unet\ninput: {sizes: [4096]}\n",
    "3-D U-Net at 256 cubed": "model: unet3d\ninput: {sizes: [256]}\n",
    "WaveNet at 1,000,000 samples": "model: wavenet\ninput: {sizes: [1000000]}\n",
}
