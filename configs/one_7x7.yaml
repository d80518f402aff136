title: One 7x7 convolution
description: It sees as much as three 3x3, with 49 weights for each channel pair against 27.
input: {channels: 1, sizes: [224]}  # one channel, so params are the weights of a channel pair
layers:
  - {name: conv1, type: conv, kernel: 7, pad: 3, bias: false}
expect:
  - {size: 224, out: 224, rf: 7, params: 49}
