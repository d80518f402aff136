title: PatchGAN
description: The discriminator of pix2pix (Isola et al., 2017). Each output judges one 70x70 patch of an image pair.
framework: pytorch
input: {channels: 6, sizes: [256]}
layers:
  - {name: c1, type: conv, kernel: 4, stride: 2, pad: 1, channels: 64, activation: leaky_relu}
  - {name: c2, type: conv, kernel: 4, stride: 2, pad: 1, channels: 128, norm: batchnorm, activation: leaky_relu}
  - {name: c3, type: conv, kernel: 4, stride: 2, pad: 1, channels: 256, norm: batchnorm, activation: leaky_relu}
  - {name: c4, type: conv, kernel: 4, pad: 1, channels: 512, norm: batchnorm, activation: leaky_relu}
  - {name: c5, type: conv, kernel: 4, pad: 1, channels: 1}
expect:
  - {size: 256, out: 30, rf: 70}
