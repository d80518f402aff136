"""The section on a sweep's variants."""

import pytest

from rfreport.report.network import Report
from rfreport.writers.documents import report_document
from tests.report.cases import study
from tests.report.test_pdf import assert_tidy, pages, tightest  # noqa: F401


def swept(sweep, **keys):
    """One channel at 20x20: a kernel k at a rate d has a field of d(k - 1) + 1, and costs 400 k² MACs."""
    layers = [{"type": "conv", "kernel": "$k", "dilation": "$d", "pad": "same"}]
    base = {"input": {"channels": 1, "sizes": ["20x20"]}, "params": {"k": 3, "d": 1}, "layers": layers, "sweep": sweep}
    return study(base | keys)


def section(*arguments, **keys):
    return Report(swept(*arguments, **keys)).variants.at["20x20"]


def test_the_best_say_what_they_change():
    listed = section({"k": [3, 5], "d": [1, 2]}, expect={"rf": {"min": 5}}).listed
    assert [(it.changes, it.field, it.macs, it.against_own, it.verdict) for it in listed] == [
        ([("d", "1", "2")], "5", "3.60k", "", "front"),
        ([("k", "3", "5"), ("d", "1", "2")], "9", "10.0k", "×2.8", "front"),
        ([("k", "3", "5")], "5", "10.0k", "×2.8", "holds"),
        ([], "3", "3.60k", "", "no"),
    ]


def test_a_long_front_is_shown_from_end_to_end():
    fields = [it.field for it in section({"k": list(range(4, 41))}).listed]
    assert (fields[0], fields[-2:], len(fields)) == ("4", ["40", "3"], 9)


def test_axes_that_differ_get_a_plot_each_with_their_own_limits():
    plots = section({"k": [[1, 7], [5, 1], 3]}, expect=[{"rf_w": {"min": 2}}, {"macs": {"max": "3k"}}]).plots()
    texts = [{label.text for label in plot.labels} for plot in plots]
    assert texts[0] >= {"Field in height", "MACs at most 3k"}
    assert texts[1] >= {"Field in width", "MACs at most 3k", "field at least 2"}
    assert "field at least 2" not in texts[0]


@pytest.mark.parametrize(
    ("sweep", "keys", "said"),
    [
        ({"k": [3, 5]}, {}, "2 of 2 variants hold, and 2 are on the Pareto front"),
        ({"k": [0, -1]}, {}, "None of 2 variants holds"),
        ({"k": [1, 2, 3, 4, 5, 6], "d": [0, 1]}, {"expect": {"rf": 4}}, "1 of 12 variants holds, and 1 is on"),
        ({"k": list(range(1, 21)), "d": list(range(1, 21))}, {"expect": {"rf": 1000}}, "though none holds"),
        ({"k": [3, 5]}, {"input": {"sizes": [20]}}, "MACs need the input’s channels"),
    ],
)
def test_the_pdf(sweep, keys, said, tightest):  # noqa: F811
    document = report_document(swept(sweep, **keys), "pdf", tightest)
    assert said in " ".join(pages(document))
    assert_tidy(document)
