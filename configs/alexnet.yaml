title: AlexNet
description: >
  Krizhevsky, Sutskever and Hinton (2012), with the dense layers written as convolutions.
  The paper says 224, but the floor formula needs 227.
input: {channels: 3, sizes: [224, 227]}
layers:
  - {name: conv1, type: conv, kernel: 11, stride: 4, channels: 96, activation: relu}
  - {name: pool1, type: maxpool, kernel: 3, stride: 2}
  - {name: conv2, type: conv, kernel: 5, pad: 2, channels: 256, groups: 2, activation: relu}
  - {name: pool2, type: maxpool, kernel: 3, stride: 2}
  - {name: conv3, type: conv, kernel: 3, pad: 1, channels: 384, activation: relu}
  - {name: conv4, type: conv, kernel: 3, pad: 1, channels: 384, groups: 2, activation: relu}
  - {name: conv5, type: conv, kernel: 3, pad: 1, channels: 256, groups: 2, activation: relu}
  - {name: pool5, type: maxpool, kernel: 3, stride: 2}
  - {name: fc6, type: conv, kernel: 6, channels: 4096, activation: relu}
  - {name: fc7, type: conv, kernel: 1, channels: 4096, activation: relu}
  - {name: fc8, type: conv, kernel: 1, channels: 1000}
ignore:
  - code: does-not-fit
    layer: fc6
    size: 224
    reason: It fails by the floor formula only. Real Caffe rounds its pooling up, so there fc6 fits.
expect:
  - {layer: pool2, size: 224, out: 12, rf: 67, start: 17.5}
  - {layer: pool5, size: 227, out: 6, rf: 195, start: 33.5}
  - {size: 227, rf: 355, params: 61M}
