title: Small kernels or one large one?
description: Which stack of convolutions sees 15 pixels for the fewest MACs? Dilation, where there is any, grows with each layer.
input: {channels: 64, sizes: [56]}
params: {depth: 7, kernel: 3, dilation: 1}
blocks:
  step:
    params: {rate: $dilation ** $index}  # 1, 2, 4, ... leaves no holes; the same rate in every layer would
    layers:
      - {name: conv, type: conv, kernel: $kernel, dilation: $rate, pad: $rate * ($kernel // 2), bias: false}
layers:
  - {name: stack, block: step, repeat: $depth}
sweep:
  depth: [1, 2, 3, 4, 5, 7]
  kernel: [3, 5, 7, 15]
  dilation: [1, 2]
expect:
  - {rf: {min: 15, max: 56}, macs: {max: 3G}, reason: The field must cover an object and stay within the map}
