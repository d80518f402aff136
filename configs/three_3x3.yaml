title: Three 3x3 convolutions
description: They see as much as one 7x7, with 27 weights for each channel pair against 49.
input: {channels: 1, sizes: [224]}  # one channel, so params are the weights of a channel pair
layers:
  - {name: conv1, type: conv, kernel: 3, pad: 1, bias: false}
  - {name: conv2, type: conv, kernel: 3, pad: 1, bias: false}
  - {name: conv3, type: conv, kernel: 3, pad: 1, bias: false}
expect:
  - {size: 224, out: 224, rf: 7, params: 27}
