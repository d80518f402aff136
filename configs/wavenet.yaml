title: WaveNet
description: >
  Three stacks of gated causal convolutions with dilations 1 to 512, after van den Oord et al. (2016).
  The head reads the residual stream, which has the same field as the paper's sum of skips.
input: {dims: 1, channels: 1, sizes: [16000], sample_rate: 16000}
blocks:
  gated:
    params: {dilation: 1}
    layers:
      - {name: filter, type: conv, kernel: 2, dilation: $dilation, pad: causal, activation: tanh}
      - {name: gate, type: conv, from: input, kernel: 2, dilation: $dilation, pad: causal, activation: sigmoid}
      - {name: mul, type: mul, from: [filter, gate]}
      - {name: mix, type: conv, kernel: 1}
      - {name: add, type: add, from: [mix, input]}
layers:
  - {name: stem, type: conv, kernel: 1, channels: 64}
  - {name: stack1, block: gated, each: &doubling {dilation: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512]}}
  - {name: stack2, block: gated, each: *doubling}
  - {name: stack3, block: gated, each: *doubling}
  - {name: head1, type: conv, kernel: 1, channels: 256, activation: relu}
  - {name: head2, type: conv, kernel: 1, channels: 256}
expect:
  - {size: 16000, out: 16000, rf: 3070}  # 1,023 more for each stack
