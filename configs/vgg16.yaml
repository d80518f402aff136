title: VGG-16
description: Configuration D of Simonyan and Zisserman (2015).
input: {channels: 3, sizes: [224]}
layers:
  - {name: conv1_1, type: conv, kernel: 3, pad: 1, channels: 64, activation: relu}
  - {name: conv1_2, type: conv, kernel: 3, pad: 1, channels: 64, activation: relu}
  - {name: pool1, type: maxpool, kernel: 2}
  - {name: conv2_1, type: conv, kernel: 3, pad: 1, channels: 128, activation: relu}
  - {name: conv2_2, type: conv, kernel: 3, pad: 1, channels: 128, activation: relu}
  - {name: pool2, type: maxpool, kernel: 2}
  - {name: conv3_1, type: conv, kernel: 3, pad: 1, channels: 256, activation: relu}
  - {name: conv3_2, type: conv, kernel: 3, pad: 1, channels: 256, activation: relu}
  - {name: conv3_3, type: conv, kernel: 3, pad: 1, channels: 256, activation: relu}
  - {name: pool3, type: maxpool, kernel: 2}
  - {name: conv4_1, type: conv, kernel: 3, pad: 1, channels: 512, activation: relu}
  - {name: conv4_2, type: conv, kernel: 3, pad: 1, channels: 512, activation: relu}
  - {name: conv4_3, type: conv, kernel: 3, pad: 1, channels: 512, activation: relu}
  - {name: pool4, type: maxpool, kernel: 2}
  - {name: conv5_1, type: conv, kernel: 3, pad: 1, channels: 512, activation: relu}
  - {name: conv5_2, type: conv, kernel: 3, pad: 1, channels: 512, activation: relu}
  - {name: conv5_3, type: conv, kernel: 3, pad: 1, channels: 512, activation: relu}
  - {name: pool5, type: maxpool, kernel: 2}
  - {name: flatten, type: flatten}
  - {name: fc6, type: dense, channels: 4096, activation: relu}
  - {name: fc7, type: dense, channels: 4096, activation: relu}
  - {name: fc8, type: dense, channels: 1000}
expect:
  - {layer: conv1_2, size: 224, rf: 5}
  - {size: 224, out: 7, jump: 32, rf: 212, params: 138M}
