"""Compare torchvision's and timm's models with PyTorch itself.

    python -m tests.frameworks.sweep_pytorch RESULTS.jsonl [MODEL...]

Each result is appended to the file, and a model that is there without a fault is not run again.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path

import torch
import torchvision

import rfreport
from rfreport.readers.pytorch.loading import load_module
from tests.frameworks.torch_oracle import compare

SMALL = (96, 160)  # cheaper than a model's own size, which is used where this one fails
TIMM = """
beit_base_patch16_224 botnet26t_256 cait_xxs24_224 coat_lite_tiny coatnet_nano_rw_224 convit_tiny convmixer_768_32
convnext_atto convnextv2_atto crossvit_tiny_240 cs3darknet_focus_s cspresnet50 davit_tiny deit_tiny_patch16_224
densenetblur121d dla34 dpn68 eca_nfnet_l0 ecaresnet26t edgenext_xx_small efficientformer_l1 efficientformerv2_s0
efficientvit_b0 efficientvit_m0 ese_vovnet19b_dw fastvit_t8 fbnetv3_b focalnet_tiny_srf gcresnet33ts gcvit_xxtiny
gernet_s ghostnet_100 ghostnetv2_100 halonet26t hardcorenas_a hgnetv2_b0 hrnet_w18_small inception_next_atto
inception_resnet_v2 inception_v4 lambda_resnet26t lcnet_050 legacy_seresnet18 legacy_xception levit_128s mambaout_femto
maxvit_pico_rw_256 mixer_s32_224 mixnet_s mobilenetv4_conv_small mobileone_s0 mobilevit_xxs mobilevitv2_050 nf_regnet_b0
pit_ti_224 pnasnet5large poolformer_s12 pvt_v2_b0 rdnet_tiny regnetz_b16 repghostnet_050 repvgg_a0 repvit_m0_9
res2net50_26w_4s resmlp_12_224 resnest14d resnetv2_50x1_bit rexnet_100 selecsls42b sequencer2d_s skresnet18 starnet_s050
swin_tiny_patch4_window7_224 tf_efficientnetv2_b0 tf_mixnet_s tiny_vit_5m_224 tresnet_m twins_pcpvt_small visformer_tiny
vit_tiny_patch16_224 xception41 xcit_nano_12_p16_224
"""


def all_models():
    vision = torchvision.models
    names = vision.list_models(vision.segmentation) + vision.list_models(vision)
    return [f"timm:{name}" for name in TIMM.split()] + [f"torchvision:{name}" for name in names]


def built(source):
    module = load_module(source).module
    for parameter in module.parameters():  # they are left unset
        parameter.detach().zero_()
    return module


def run(source):
    analysis = rfreport.analyze(source, SMALL)
    if analysis.design.spec(SMALL).cut_short:
        analysis = rfreport.analyze(source)
    faults, sizes, fields = compare(built(source), analysis)
    unknown = Counter(layer.op.reason for layer in analysis.trace.network.layers if layer.type in ("unknown", "opaque"))
    return {"faults": faults, "unknown": unknown, "sizes": sizes, "fields": fields}


def main(path, *names):
    torch.set_flush_denormal(True)
    file = Path(path)
    file.touch()
    results = {result["model"]: result for result in map(json.loads, file.read_text().splitlines())}
    for source in names or [it for it in all_models() if it not in results or results[it]["faults"]]:
        started = time.process_time()
        try:
            result = run(source)
        except Exception as error:
            result = {"faults": [f"{type(error).__name__}: {error}"], "unknown": {}, "sizes": 0, "fields": 0}
        results[source] = {"model": source, "seconds": round(time.process_time() - started, 1), **result}
        with file.open("a") as lines:
            print(json.dumps(results[source]), file=lines)
    for zoo in ("torchvision", "timm"):
        ours = [result for source, result in results.items() if source.startswith(zoo)]
        verdicts = Counter("wrong" if it["faults"] else "partly unknown" if it["unknown"] else "right" for it in ours)
        compared = {what: sum(it[what] for it in ours) for what in ("sizes", "fields")}
        print(zoo, len(ours), dict(verdicts), compared)
    return int(any(result["faults"] for result in results.values()))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
