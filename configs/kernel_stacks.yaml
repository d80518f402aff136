title: Small kernels or one large one?
description: One 11x11 convolution, against the stacks that see as much. With a dilation of 2, the rate doubles at each layer.
input: {channels: 64, sizes: [56]}
params: {depth: 1, kernel: 11, dilation: 1}
blocks:
  step:
    params: {rate: $dilation ** $index}  # 1, 2, 4, ... leaves no holes; 2 in every layer would
    layers:
      - {name: conv, type: conv, kernel: $kernel, dilation: $rate, pad: $rate * ($kernel // 2), bias: false}
layers:
  - {name: stack, block: step, repeat: $depth}
sweep:
  depth: [1, 2, 3, 4, 5]
  kernel: [3, 5, 7, 11]
  dilation: [1, 2]
expect:
  - {rf: {min: 11, max: 56}, macs: {max: 1.6G}}  # no more than the map, for no more than the 11x11 costs
