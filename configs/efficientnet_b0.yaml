title: EfficientNet-B0
description: >
  Tan and Le (2019), as torchvision builds it. Its squeeze-and-excite gates see the whole image;
  the fields here are the local ones.
framework: pytorch
input: {channels: 3, sizes: [224]}
blocks:
  excite:
    params: {squeezed: 8, width: 32}
    layers:
      - {name: avgpool, type: globalpool}
      - {name: fc1, type: conv, kernel: 1, channels: $squeezed, activation: silu}
      - {name: fc2, type: conv, kernel: 1, channels: $width, activation: sigmoid}
      - {name: scale, type: mul, from: [input, fc2]}
  mbconv:
    params: {out: 24, in: $out, kernel: 3, stride: 1}
    layers:
      - {name: block.0.0, type: conv, kernel: 1, channels: $in * 6, norm: batchnorm, activation: silu}
      - name: block.1.0
        type: conv
        kernel: $kernel
        stride: $stride
        pad: $kernel // 2
        groups: depthwise
        norm: batchnorm
        activation: silu
      - {name: block.2, block: excite, with: {squeezed: $in // 4, width: $in * 6}}
      - {name: block.3.0, type: conv, kernel: 1, channels: $out, norm: batchnorm}
      - {name: add, type: add, from: [block.3.0, input], when: $in == $out}
layers:
  - {name: features.0.0, type: conv, kernel: 3, stride: 2, pad: 1, channels: 32, norm: batchnorm, activation: silu}
  - {name: features.1.0.block.0.0, type: conv, kernel: 3, pad: 1, groups: depthwise, norm: batchnorm, activation: silu}
  - {name: features.1.0.block.1, block: excite}
  - {name: features.1.0.block.2.0, type: conv, kernel: 1, channels: 16, norm: batchnorm}
  - {name: features.2, block: mbconv, repeat: 2, with: {out: 24}, first: {in: 16, stride: 2}}
  - {name: features.3, block: mbconv, repeat: 2, with: {out: 40, kernel: 5}, first: {in: 24, stride: 2}}
  - {name: features.4, block: mbconv, repeat: 3, with: {out: 80}, first: {in: 40, stride: 2}}
  - {name: features.5, block: mbconv, repeat: 3, with: {out: 112, kernel: 5}, first: {in: 80}}
  - {name: features.6, block: mbconv, repeat: 4, with: {out: 192, kernel: 5}, first: {in: 112, stride: 2}}
  - {name: features.7, block: mbconv, repeat: 1, with: {out: 320}, first: {in: 192}}
  - {name: features.8.0, type: conv, kernel: 1, channels: 1280, norm: batchnorm, activation: silu}
  - {name: avgpool, type: globalpool}
  - {name: classifier.1, type: dense, channels: 1000}
expect:
  - {size: 224, rf: 851, params: 5.3M, macs: 0.39G}
