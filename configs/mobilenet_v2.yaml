title: MobileNetV2
description: Sandler et al. (2018), as torchvision builds it.
framework: pytorch
input: {channels: 3, sizes: [224]}
blocks:
  inverted:
    params: {inner: 96, width: 24, stride: 1, residual: true}
    layers:
      - {name: conv.0.0, type: conv, kernel: 1, channels: $inner, norm: batchnorm, activation: relu6}
      - {name: conv.1.0, type: conv, kernel: 3, stride: $stride, pad: 1, groups: depthwise, norm: batchnorm, activation: relu6}
      - {name: conv.2, type: conv, kernel: 1, channels: $width, norm: batchnorm}
      - {name: add, type: add, from: [conv.2, input], when: $residual}
layers:
  - {name: features.0.0, type: conv, kernel: 3, stride: 2, pad: 1, channels: 32, norm: batchnorm, activation: relu6}
  - {name: features.1.conv.0.0, type: conv, kernel: 3, pad: 1, groups: depthwise, norm: batchnorm, activation: relu6}
  - {name: features.1.conv.1, type: conv, kernel: 1, channels: 16, norm: batchnorm}
  - name: features
    block: inverted
    start: 2
    each:
      inner:    [96, 144, 144, 192, 192, 192, 384, 384, 384, 384, 576, 576, 576, 960, 960, 960]
      width:    [24,  24,  32,  32,  32,  64,  64,  64,  64,  96,  96,  96, 160, 160, 160, 320]
      stride:   [ 2,   1,   2,   1,   1,   2,   1,   1,   1,   1,   1,   1,   2,   1,   1,   1]
      residual: [no, yes,  no, yes, yes,  no, yes, yes, yes,  no, yes, yes,  no, yes, yes,  no]
  - {name: features.18.0, type: conv, kernel: 1, channels: 1280, norm: batchnorm, activation: relu6}
  - {name: avgpool, type: globalpool}
  - {name: classifier.1, type: dense, channels: 1000}
expect:
  - {size: 224, out: 7, params: 3.5M, macs: 0.30G}
