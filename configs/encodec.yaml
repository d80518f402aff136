title: EnCodec, 24 kHz
description: >
  The causal audio codec of Défossez et al. (2022), as transformers builds it: the encoder, then the decoder, without
  the quantiser between them. Weight normalisation is folded into the weights.
framework: pytorch
input: {dims: 1, channels: 1, sizes: [24000], sample_rate: 24000}
x-causal: &causal {type: conv, pad: causal, pad_mode: reflect}
blocks:
  residual:
    params: {width: 32}
    layers:
      - {name: elu, type: elu}
      - {<<: *causal, name: conv1, kernel: 3, channels: $width // 2, activation: elu}
      - {name: conv2, type: conv, kernel: 1, channels: $width}
      - {name: shortcut, type: conv, from: input, kernel: 1}
      - {name: add, type: add, from: [conv2, shortcut]}
  down:
    params: {width: 32, stride: 2}
    layers:
      - {name: res, block: residual, with: {width: $width}}
      - {name: elu, type: elu}
      - {name: fill, type: pad, multiple: $stride, mode: reflect}  # completes the last frame
      - name: conv
        type: conv
        kernel: $stride * 2
        stride: $stride
        pad: [[$stride, 0]]
        pad_mode: reflect
        channels: $width * 2
  memory:
    layers:
      - {name: lstm, type: recurrent, channels: 512, num_layers: 2}
      - {name: add, type: add, from: [lstm, input]}
  up:
    params: {width: 32, stride: 2}
    layers:
      - {name: elu, type: elu}
      - {name: deconv, type: deconv, kernel: $stride * 2, stride: $stride, pad: causal, channels: $width}
      - {name: res, block: residual, with: {width: $width}}
layers:
  - {<<: *causal, name: encoder.first, kernel: 7, channels: 32}
  - {name: encoder.down, block: down, each: {width: [32, 64, 128, 256], stride: [2, 4, 5, 8]}}
  - {name: encoder.memory, block: memory}
  - {name: encoder.elu, type: elu}
  - {<<: *causal, name: encoder.last, kernel: 7, channels: 128}
  - {<<: *causal, name: decoder.first, kernel: 7, channels: 512}
  - {name: decoder.memory, block: memory}
  - {name: decoder.up, block: up, each: {width: [256, 128, 64, 32], stride: [8, 5, 4, 2]}}
  - {name: decoder.elu, type: elu}
  - {<<: *causal, name: decoder.last, kernel: 7, channels: 1}
# The paper gives 75 frames a second. The other figures are measured on the module.
expect:
  - {layer: encoder.last, size: 24000, out: 75, jump: 320}
  - {layer: encoder.down.3, rf: 798}
  - {layer: encoder, params: 7423472}
  - {layer: decoder, params: 7423345}
  - {size: 24000, out: 24000, macs: 2979532800, global_context: true}
