title: ResNet-50, last stage dilated
description: Twice the output resolution at the same field, as segmentation networks use it.
extends: resnet50
override:
  layer4.0.conv2: {stride: 1}
  layer4.0.downsample.0: {stride: 1}
  layer4.[12].conv2: {dilation: 2, pad: 2}
expect:
  - {size: 224, out: 14, jump: 16, rf: {growth: 0}, macs: 6208618496}
