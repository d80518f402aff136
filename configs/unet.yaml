title: U-Net
description: Ronneberger, Fischer and Brox (2015). No padding, so the skips are cropped and 572 pixels give 388.
input: {channels: 1, sizes: [572]}
x-conv: &conv {type: conv, kernel: 3, activation: relu}
layers:
  - {name: enc0a, <<: *conv, channels: 64}
  - {name: enc0b, <<: *conv}
  - {name: pool0, type: maxpool, kernel: 2}
  - {name: enc1a, <<: *conv, channels: 128}
  - {name: enc1b, <<: *conv}
  - {name: pool1, type: maxpool, kernel: 2}
  - {name: enc2a, <<: *conv, channels: 256}
  - {name: enc2b, <<: *conv}
  - {name: pool2, type: maxpool, kernel: 2}
  - {name: enc3a, <<: *conv, channels: 512}
  - {name: enc3b, <<: *conv}
  - {name: pool3, type: maxpool, kernel: 2}
  - {name: mida, <<: *conv, channels: 1024}
  - {name: midb, <<: *conv}
  - {name: up3, type: deconv, kernel: 2, stride: 2, channels: 512}
  - {name: crop3, type: crop, from: enc3b, like: up3}
  - {name: cat3, type: concat, from: [crop3, up3]}
  - {name: dec3a, <<: *conv, channels: 512}
  - {name: dec3b, <<: *conv}
  - {name: up2, type: deconv, kernel: 2, stride: 2, channels: 256}
  - {name: crop2, type: crop, from: enc2b, like: up2}
  - {name: cat2, type: concat, from: [crop2, up2]}
  - {name: dec2a, <<: *conv, channels: 256}
  - {name: dec2b, <<: *conv}
  - {name: up1, type: deconv, kernel: 2, stride: 2, channels: 128}
  - {name: crop1, type: crop, from: enc1b, like: up1}
  - {name: cat1, type: concat, from: [crop1, up1]}
  - {name: dec1a, <<: *conv, channels: 128}
  - {name: dec1b, <<: *conv}
  - {name: up0, type: deconv, kernel: 2, stride: 2, channels: 64}
  - {name: crop0, type: crop, from: enc0b, like: up0}
  - {name: cat0, type: concat, from: [crop0, up0]}
  - {name: dec0a, <<: *conv, channels: 64}
  - {name: dec0b, <<: *conv}
  - {name: head, type: conv, kernel: 1, channels: 2}
expect:
  - {size: 572, out: 388, rf: 204, rf_min: 188}
