"""Configs to time."""


def deep(convolutions: int, size: int = 224) -> str:
    """ResNet-50 with more blocks in its third stage."""
    blocks = 6 + (convolutions - 53 + 2) // 3
    return f"model: resnet50\ninput: {{sizes: [{size}]}}\noverride: {{layer3: {{repeat: {blocks}}}}}\n"


def variant(index: int) -> str:
    """One of many different ResNet-50s, at its three sizes."""
    kernel = 3 + 2 * (index % 3)
    return (
        f"extends: resnet50\noverride:\n  conv1: {{channels: {16 + index}}}\n"
        f"  layer{1 + index % 4}.1.conv2: {{kernel: {kernel}, pad: {kernel // 2}}}\n"
    )


def sweep(count: int) -> str:
    """The same ResNet-50s as the first `count` of `variant`, in one config."""
    stages = range(1, 5)
    lines = ["extends: resnet50", "params: {width: 64, kernel1: 3, kernel2: 3, kernel3: 3, kernel4: 3}"]
    lines += ["override:", "  conv1: {channels: $width}"]
    lines += [f"  layer{stage}.1.conv2: {{kernel: $kernel{stage}, pad: $kernel{stage} // 2}}" for stage in stages]
    lines += ["sweep:"]
    lines += [f"  - {{width: {16 + index}, kernel{1 + index % 4}: {3 + 2 * (index % 3)}}}" for index in range(count)]
    return "\n".join(lines) + "\n"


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
