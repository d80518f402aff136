"""A comparison for a terminal, or as Markdown."""

from rfreport.report.comparison import OVERVIEW_HEADS, STRIDE_HEADS, ComparisonPage
from rfreport.text import printable
from rfreport.writers.markdown import code_span, pipe_table, prose
from rfreport.writers.terminal import aligned

_LEGEND = (
    "Inference and training: the memory of activations. At each jump, params and MACs are of all that the layer needs."
)


def comparison_to_terminal(page: ComparisonPage) -> str:
    overview = [[network.name, *network.overview] for network in page.networks]
    strides = [[network.name, *stride] for network in page.networks for stride in network.strides]
    findings = [[network.name, "; ".join(network.tally().values()) or "none"] for network in page.networks]
    blocks = [
        "".join(f"{printable(note)}\n" for note in page.notes),
        aligned([OVERVIEW_HEADS, *overview], right=range(2, len(OVERVIEW_HEADS))),
        aligned([("Network", *STRIDE_HEADS), *strides], right=(1, 3, 4, 5, 6)),
        aligned([("Network", "Findings"), *findings]),
        _LEGEND + "\n",
    ]
    return "\n".join(filter(None, blocks))


def comparison_to_markdown(page: ComparisonPage) -> str:
    overview, strides, findings = [], [], []
    for network in page.networks:
        name = code_span(network.name)
        overview.append([name, *network.overview])
        strides += [[name, *stride._replace(layer=code_span(stride.layer))] for stride in network.strides]
        findings.append([name, "; ".join(network.tally().values()) or "none"])
    blocks = [
        f"### {len(page.networks)} networks compared",
        *map(prose, page.notes),
        pipe_table(OVERVIEW_HEADS, overview),
        pipe_table(("Network", *STRIDE_HEADS), strides),
        pipe_table(("Network", "Findings"), findings),
        _LEGEND,
    ]
    return "\n\n".join(blocks) + "\n"
