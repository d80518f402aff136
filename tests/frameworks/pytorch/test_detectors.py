"""Detectors with their decoding, against what the modules really do."""

import pytest
import torch
from torch import nn

import rfreport
from rfreport.readers.design import load
from rfreport.writers.config import to_config
from tests.frameworks.pytorch.measuring import counted_macs, pixels_read, runs

ops = pytest.importorskip("torchvision.ops")
detection = pytest.importorskip("torchvision.models.detection")


class Levels(nn.Module):
    """Two levels, whose boxes are distributions over 4 bins. `tail` gets the boxes and the scores of all anchors."""

    def __init__(self, tail=None, **parts):
        super().__init__()
        self.fine, self.coarse = nn.Conv2d(3, 8, 5, 4, 2), nn.Conv2d(8, 8, 3, 2, 1)
        self.heads = nn.ModuleList(nn.Conv2d(8, 16 + 3, 3, padding=1) for _ in range(2))
        self.expected = nn.Conv2d(4, 1, 1, bias=False)
        self.parts, self.tail = nn.ModuleDict(parts), tail

    def levels(self, x):
        coarse = self.coarse(fine := self.fine(x))
        fine = fine + nn.functional.interpolate(coarse, scale_factor=2)
        return [head(level) for head, level in zip(self.heads, (fine, coarse))]

    def forward(self, x):
        bins, scores = torch.cat([level.flatten(2) for level in self.levels(x)], 2).split([16, 3], 1)
        sides = self.expected(bins.unflatten(1, (4, 4)).transpose(1, 2).softmax(1))[:, 0]
        centres = torch.arange(sides.shape[2])
        boxes = torch.cat([centres - sides[:, :2].abs(), centres + sides[:, 2:].abs()], 1).mT
        return self.tail(self, boxes, scores.sigmoid().mT) if self.tail else (boxes, scores)


def best_ten(_net, boxes, scores):
    best, chosen = scores.amax(2).topk(10)
    return torch.cat([boxes.gather(1, chosen[..., None].expand(-1, -1, 4)), best[..., None]], 2)


def suppressed(_net, boxes, scores):
    best, labels = scores[0].max(1)
    good = best > 0.3
    return boxes[0][good][ops.batched_nms(boxes[0][good], best[good], labels[good], 0.5)]


def as_python(_net, boxes, scores):
    return [box.tolist() for box in suppressed(_net, boxes, scores)]


def if_any(_net, boxes, scores):
    return boxes if (scores > 0.5).any() else None


def heads_of(analysis):
    return {(row.layer, row.jump_h) for row in analysis.summary.itertuples()}


def finding(analysis, code):
    (row,) = analysis.findings[analysis.findings["code"] == code].itertuples()
    return row


@pytest.mark.parametrize("tail", [None, best_ten, suppressed, as_python, if_any])
def test_decoding_hides_nothing_before_it(tail):
    net = Levels(tail)
    analysis = rfreport.analyze(net, (32, 48))
    assert heads_of(analysis) == {("heads.0", 4), ("heads.1", 8)}
    assert analysis.trace.macs == counted_macs(net, torch.rand(1, 3, 32, 48))
    assert analysis.trace.params == sum(it.numel() for it in net.parameters())
    assert ("unknown-layer" in set(analysis.findings["code"])) == (tail is if_any)
    assert ("box-count" in set(analysis.findings["code"])) == (tail in (suppressed, as_python))


@pytest.mark.parametrize("tail", [None, suppressed])
def test_the_size_rule_holds_through_decoding(tail):
    net = Levels(tail)
    height, _ = rfreport.analyze(net, 32).size_rules.axes
    assert [length in height.runs for length in range(1, 40)] == [runs(net, 1, 3, n, 32) for n in range(1, 40)]


def test_a_head_reads_the_pixels_that_its_level_does():
    net = Levels(suppressed)
    place = rfreport.analyze(net, 24).locate("heads.0", (0, 5))
    net.forward = lambda x: net.levels(x)[0]
    assert (tuple(map(tuple, place.box)), place.pixels) == pixels_read(net, (1, 3, 24, 24), (0, 5))


@pytest.mark.parametrize("tail", [None, best_ten, suppressed])
def test_an_imported_detector_holds_at_another_size(tail, tmp_path):
    net, path = Levels(tail), tmp_path / "net.yaml"
    path.write_text(to_config(load(net, 32)))
    copy = rfreport.analyze(path, (64, 40))
    assert heads_of(copy) == {("heads.0", 4), ("heads.1", 8)}
    assert copy.trace.macs == counted_macs(net, torch.rand(1, 3, 64, 40))


def refined(limit):
    def tail(net, boxes, scores):
        kept = boxes[0][scores[0, :, 0] > 0]
        return net.parts.refine(kept[:limit] if limit else kept)

    return Levels(tail, refine=nn.Linear(4, 6))


def test_a_cost_for_each_box_is_counted_at_the_models_limit():
    net = refined(20)
    analysis = rfreport.analyze(net, 32)
    assert analysis.trace.macs == counted_macs(net, torch.rand(1, 3, 32, 32))
    assert "the most boxes that the model allows, 20," in finding(analysis, "box-count").message


def test_with_no_limit_the_total_is_empty_until_a_number_is_given(tmp_path):
    analysis = rfreport.analyze(refined(None), 32)
    assert analysis.trace.macs is None
    assert analysis.summary["macs"].isna().all()
    assert "depends on the number of boxes" in finding(analysis, "box-count").message
    (tmp_path / "net.yaml").write_text(to_config(load(refined(None), 32)))
    (tmp_path / "some.yaml").write_text("extends: net.yaml\noverride: {parts.refine: {at_most: 20}}")
    assert rfreport.analyze(tmp_path / "some.yaml").trace.macs == counted_macs(refined(20), torch.rand(1, 3, 32, 32))


def crops_again(net, boxes, scores):
    side = int(suppressed(net, boxes, scores).abs().max()) + 8
    return net.fine(torch.zeros(1, 3, side, side))


def overlaps(boxes):
    return boxes @ boxes.mT


def multiplies_later(net, boxes, scores):
    if not suppressed(net, boxes, scores).any():
        return None
    return overlaps(boxes)


def for_each_class(_net, boxes, scores):
    labels = scores[0].argmax(1)
    return [overlaps(boxes[0][labels == label]) for label in labels.unique()]


def until_sure(net, boxes, _scores):
    for _ in range(3):
        boxes = boxes + net.expected(boxes.mT[..., None])[..., 0].mT
        if boxes.mean() > 0:
            break
    return boxes


@pytest.mark.parametrize("tail", [crops_again, multiplies_later, for_each_class, until_sure])
def test_a_cost_that_may_follow_leaves_the_total_empty(tail):
    analysis = rfreport.analyze(Levels(tail), 32)
    assert analysis.trace.macs is None
    assert {4, 8} <= set(analysis.summary["jump_h"].dropna())


def small_backbone():
    backbone = nn.Sequential(nn.Conv2d(3, 8, 7, 4, 3), nn.Conv2d(8, 8, 3, 2, 1))
    backbone.out_channels = 8
    return backbone


def two_stages(kind, **options):
    anchors = detection.rpn.AnchorGenerator(((8, 16),), ((1.0,),))
    settings = {"rpn_post_nms_top_n_test": 12, "box_detections_per_img": 3, "box_score_thresh": 0, "box_nms_thresh": 1}
    return kind(small_backbone(), 3, min_size=80, max_size=200, rpn_anchor_generator=anchors, **settings, **options)


@pytest.mark.parametrize("kind", [detection.FasterRCNN, detection.MaskRCNN])
def test_two_stages_cost_what_they_do_with_every_box_kept(kind):
    torch.manual_seed(0)
    net = two_stages(kind)
    analysis = rfreport.analyze(net, (40, 50))
    assert analysis.trace.macs == counted_macs(net, torch.rand(1, 3, 40, 50))
    assert analysis.trace.params == sum(it.numel() for it in net.parameters())
    assert set(analysis.summary["jump_h"]) == {4}
    assert "unknown-layer" not in set(analysis.findings["code"])


def test_a_resized_input_is_named_with_the_size_that_the_network_sees():
    net = two_stages(detection.FasterRCNN).eval()
    (seen, _) = net.transform(torch.rand(1, 3, 40, 50))
    analysis = rfreport.analyze(net, (40, 50))
    found = finding(analysis, "resized-input")
    assert "takes 40x50 to 80x100" in found.message
    assert "sees {}x{}".format(*seen.tensors.shape[2:]) in found.message
    assert all(length in rules.runs for rules in analysis.size_rules.axes for length in (17, 40, 333))
    assert "give it 80x100" in found.hint
    assert set(rfreport.analyze(net, (80, 100)).summary["jump_h"]) == {8}


def test_enlarging_by_a_whole_factor_is_no_finding():
    net = nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(3, 3, 3))
    assert "resized-input" not in set(rfreport.analyze(net, 16).findings["code"])


@pytest.mark.parametrize(
    ("name", "published"), [("retinanet_resnet50_fpn", 151.54), ("fasterrcnn_resnet50_fpn", 134.38)]
)
def test_torchvisions_detectors_have_their_published_costs(name, published):
    analysis = rfreport.analyze(f"torchvision:{name}")
    assert round(analysis.trace.macs / 1e9, 2) == published
    assert len(set(analysis.summary["jump_h"])) == 5


def test_attention_among_learned_queries_has_its_cost():
    def tail(net, boxes, _scores):
        queries = net.parts.queries.weight[None, None]
        mixed = nn.functional.scaled_dot_product_attention(queries, queries, queries)
        return boxes, torch.einsum("...qc,...kc->...qk", mixed, queries)

    net = Levels(tail, queries=nn.Embedding(7, 4)).requires_grad_(False)
    assert rfreport.analyze(net, 32).trace.macs == counted_macs(net, torch.rand(1, 3, 32, 32))


def test_an_activation_that_all_blocks_share_is_named_by_each():
    shared = nn.SiLU()
    net = nn.Sequential(*(nn.Sequential(nn.Conv2d(3, 3, 3), shared) for _ in range(2)))
    assert list(rfreport.analyze(net, 8).layers["layer"]) == ["0.0", "0.1", "1.0", "1.1"]
