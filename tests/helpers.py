import pandas as pd

import rfreport


def network(*layers, size=224, framework=None, **settings):
    """Analyse layers given as mappings."""
    return rfreport.analyze({"framework": framework, "input": {"sizes": [size], **settings}, "layers": list(layers)})


def column(table, name):
    """A column as a list, with None for unknown."""
    return [None if pd.isna(cell) else cell for cell in table[name]]


def row(analysis, layer):
    return {key: None if pd.isna(cell) else cell for key, cell in analysis.layers.set_index("layer").loc[layer].items()}


def errors(analysis):
    return [(it.code, it.layer) for it in analysis.findings.itertuples() if it.severity == "error"]


def port(analysis, convention):
    return analysis.ports[analysis.ports["convention"] == convention]
