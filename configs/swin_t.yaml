title: Swin-T
description: >
  Liu et al. (2021), as torchvision builds it. Each block attends within windows of 7, and every second one shifts them.
  Maps are padded to whole windows, so any size runs.
framework: pytorch
input: {channels: 3, sizes: [224, 200x264, 896]}
blocks:
  swin:
    params: {width: 96, shift: 0}
    layers:
      - {name: norm1, type: layernorm}
      - {name: attn.pad, type: pad, multiple: 7}
      - {name: attn.qkv, type: dense, channels: $width * 3, per_position: true}
      - name: attn.window
        type: attention
        channels: $width
        window: 7
        shift: $shift
        drop_shift: true
        params: 13 * 13 * $width // 32  # a bias for each relative position and head
      - {name: attn.proj, type: dense, channels: $width, per_position: true}
      - {name: attn.crop, type: crop, like: norm1, offset: 0}
      - {name: add1, type: add, from: [attn.crop, input]}
      - {name: norm2, type: layernorm}
      - {name: mlp.0, type: dense, channels: $width * 4, per_position: true, activation: gelu}
      - {name: mlp.3, type: dense, channels: $width, per_position: true}
      - {name: add2, type: add, from: [mlp.3, add1]}
  merge:
    params: {width: 192}
    layers:
      - {name: pad, type: pad, multiple: 2}
      - {name: patches, type: pixelunshuffle, scale: 2}
      - {name: norm, type: layernorm}
      - {name: reduction, type: dense, channels: $width, per_position: true, bias: false}
layers:
  - {name: embed, type: conv, kernel: 4, stride: 4, channels: 96, bias: true, norm: layernorm}
  - {name: stage1, block: swin, with: {width: 96}, each: {shift: [0, 3]}}
  - {name: merge1, block: merge, with: {width: 192}}
  - {name: stage2, block: swin, with: {width: 192}, each: {shift: [0, 3]}}
  - {name: merge2, block: merge, with: {width: 384}}
  - {name: stage3, block: swin, with: {width: 384}, each: {shift: [0, 3, 0, 3, 0, 3]}}
  - {name: merge3, block: merge, with: {width: 768}}
  - {name: stage4, block: swin, with: {width: 768}, each: {shift: [0, 3]}}
  - {name: norm, type: layernorm}
  - {name: avgpool, type: globalpool}
  - {name: head, type: dense, channels: 1000}
# torchvision publishes 28,288,354 parameters and 4.49 G. The exact MACs are PyTorch's count on its module.
expect:
  - {size: 224, out: 7, jump: 32, params: 28288354, macs: 4490566656}
  - {size: 200x264, out: [7, 9], macs: 5620930560}
  # The pixels in which a unit of the module has a gradient.
  - {layer: stage1.0, rf: 28}
  - {layer: stage1.1, rf: 56}
  - {layer: stage2.1, rf: 168}
