title: One 5x5 convolution
description: It sees as much as two 3x3, with 25 weights for each channel pair against 18.
input: {channels: 1, sizes: [224]}  # one channel, so params are the weights of a channel pair
layers:
  - {name: conv1, type: conv, kernel: 5, pad: 2, bias: false}
expect:
  - {size: 224, out: 224, rf: 5, params: 25}
