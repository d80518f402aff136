title: 3-D U-Net
description: A padded, three-level U-Net for volumes, after Çiçek et al. (2016).
input: {dims: 3, channels: 1, sizes: [64x128x128], spacing: [2, 1, 1]}
blocks:
  double:
    params: {inner: 32, out: 64}
    layers:
      - {name: conv1, type: conv, kernel: 3, pad: 1, channels: $inner, norm: batchnorm, activation: relu}
      - {name: conv2, type: conv, kernel: 3, pad: 1, channels: $out, norm: batchnorm, activation: relu}
  up:
    params: {skip: input, width: 64}
    layers:
      - {name: up, type: deconv, kernel: 2, stride: 2}
      - {name: cat, type: concat, from: [$skip, up]}
      - {name: convs, block: double, with: {inner: $width, out: $width}}
layers:
  - {name: enc0, block: double, with: {inner: 32, out: 64}}
  - {name: pool0, type: maxpool, kernel: 2}
  - {name: enc1, block: double, with: {inner: 64, out: 128}}
  - {name: pool1, type: maxpool, kernel: 2}
  - {name: enc2, block: double, with: {inner: 128, out: 256}}
  - {name: pool2, type: maxpool, kernel: 2}
  - {name: mid, block: double, with: {inner: 256, out: 512}}
  - {name: dec2, block: up, with: {skip: enc2, width: 256}}
  - {name: dec1, block: up, with: {skip: enc1, width: 128}}
  - {name: dec0, block: up, with: {skip: enc0, width: 64}}
  - {name: head, type: conv, kernel: 1, channels: 3}
expect:
  - {size: 64x128x128, out: 64x128x128, params: 19M}
