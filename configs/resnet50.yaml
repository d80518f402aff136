title: ResNet-50
description: He et al. (2016), as torchvision builds it, with the stride on each block's 3x3.
framework: pytorch
input: {channels: 3, sizes: [224, 321, 480x640]}
blocks:
  bottleneck:
    params: {width: 64, stride: 1, project: false}
    layers:
      - {name: conv1, type: conv, kernel: 1, channels: $width, norm: batchnorm, activation: relu}
      - {name: conv2, type: conv, kernel: 3, stride: $stride, pad: 1, norm: batchnorm, activation: relu}
      - {name: conv3, type: conv, kernel: 1, channels: $width * 4, norm: batchnorm}
      - name: downsample.0
        type: conv
        from: input
        kernel: 1
        stride: $stride
        channels: $width * 4
        norm: batchnorm
        when: $project
      - {name: add, type: add, from: [conv3, downsample.0], activation: relu}
layers:
  - {name: conv1, type: conv, kernel: 7, stride: 2, pad: 3, channels: 64, norm: batchnorm, activation: relu}
  - {name: maxpool, type: maxpool, kernel: 3, stride: 2, pad: 1}
  - {name: layer1, block: bottleneck, repeat: 3, with: {width: 64}, first: {project: true}}
  - {name: layer2, block: bottleneck, repeat: 4, with: {width: 128}, first: {stride: 2, project: true}}
  - {name: layer3, block: bottleneck, repeat: 6, with: {width: 256}, first: {stride: 2, project: true}}
  - {name: layer4, block: bottleneck, repeat: 3, with: {width: 512}, first: {stride: 2, project: true}}
  - {name: avgpool, type: globalpool}
  - {name: fc, type: dense, channels: 1000}
expect:
  - {size: 224, out: 7, jump: 32, rf: 427, params: 25557032, macs: 4089184256}
  - {layer: layer4.2.conv2, size: 224, rf_shortest: 75}
