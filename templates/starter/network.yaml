# yaml-language-server: $schema=../rfreport.schema.json
title: My network
framework: pytorch  # or tensorflow, caffe: whose rounding and defaults to follow
input: {channels: 3, sizes: [224, 480x640]}  # height first
# In place of `layers`, name a file that you have: `model: network.onnx`.
layers:
  - {name: conv1, type: conv, kernel: 3, pad: 1, channels: 32, norm: batchnorm, activation: relu}
  - {name: pool1, type: maxpool, kernel: 2}
  - {name: conv2, type: conv, kernel: 3, pad: 1, channels: 64, norm: batchnorm, activation: relu}
  - {name: pool2, type: maxpool, kernel: 2}
  - {name: conv3, type: conv, kernel: 3, pad: 1, channels: 128, norm: batchnorm, activation: relu}
  - {name: pool, type: globalpool}
  - {name: fc, type: dense, channels: 10}
# The build fails when one of these does not hold.
expect:
  - {layer: conv3, rf: {min: 18}, jump: 4}
  - {size: 224, out: 56, macs: {max: 600M}}
