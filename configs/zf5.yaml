title: ZF-5
description: The five convolutions of Zeiler and Fergus (2014), padded as in SPP-net and Faster R-CNN.
input: {channels: 3, sizes: [224]}
layers:
  - {name: conv1, type: conv, kernel: 7, stride: 2, pad: 3, channels: 96, activation: relu}
  - {name: pool1, type: maxpool, kernel: 3, stride: 2, pad: 1}
  - {name: conv2, type: conv, kernel: 5, stride: 2, pad: 2, channels: 256, activation: relu}
  - {name: pool2, type: maxpool, kernel: 3, stride: 2, pad: 1}
  - {name: conv3, type: conv, kernel: 3, pad: 1, channels: 384, activation: relu}
  - {name: conv4, type: conv, kernel: 3, pad: 1, channels: 384, activation: relu}
  - {name: conv5, type: conv, kernel: 3, pad: 1, channels: 256, activation: relu}
expect:
  - {layer: pool1, size: 224, out: 56, start: 0.5}
  - {size: 224, jump: 16, rf: 139}
