"""`rfreport.analyze`, and what it returns."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from rfreport.analysis import Analysis, Study
from rfreport.collecting import collector_paused
from rfreport.errors import InputError, UnavailableError
from rfreport.files import recording_reads
from rfreport.readers.design import Design, load
from rfreport.references import is_code_trusted, trusting_code

_FORMS = {".pdf": "pdf", ".html": "html", ".htm": "html"}


def analyze(
    model: object,
    size: int | str | Sequence[int] | None = None,
    *,
    tensors: Mapping[str, Any] | None = None,
    input_name: str | None = None,
    outputs: str | Sequence[str] = (),
    args: Mapping[str, Any] | None = None,
    trust_code: bool = False,
) -> "WritableAnalysis":
    """Analyse a config, a model file, a shipped network's name, `FILE.py:NAME`, a mapping or a PyTorch module.

    `size` defaults to the first in the config, or the model's own. `input_name` and `outputs` take a part of the
    network, `tensors` gives the shapes that a module's `forward` takes, and `args` go to the code that makes it: each
    as in a config. `trust_code` lets a config run the code that it names. Raises `InputError` on unreadable input.
    """
    with trusting_code(trust_code or is_code_trusted()), recording_reads() as inputs, collector_paused():
        design = load(model, size, input_name, [outputs] if isinstance(outputs, str) else outputs, args, tensors)
        return WritableAnalysis(design, inputs)


class WritableAnalysis(Analysis):
    """An analysis that can also write its report."""

    def __init__(self, design: Design, inputs: set[Path]) -> None:
        super().__init__(design, design.sizes[0])
        self._inputs = inputs  # which `write` never replaces

    def write(
        self, path: str | PathLike[str], *, templates: str | PathLike[str] | None = None, paper: str = "a4"
    ) -> None:
        """Write the report at this size, as PDF or HTML by the file's ending. The options are those of `build`."""
        from rfreport.writers.documents import MissingLibraryError, Style, report_document
        from rfreport.writers.saving import save

        path, style = Path(path), Style(Path(templates) if templates else None, paper.lower())
        form = _FORMS.get(path.suffix.lower())
        if form is None:
            raise InputError("a report's name ends in .pdf or .html; for a table, use `analysis.layers.to_csv`", path)
        if style.paper not in ("a4", "letter"):
            raise InputError(f"`paper` cannot be `{paper}`: give `a4` or `letter`")
        if style.templates and not style.templates.exists():
            raise InputError("there are no templates here; check the path", style.templates)
        with recording_reads() as inputs:
            try:
                content = report_document(Study(self.design, [self.size]), form, style)
            except MissingLibraryError as error:
                raise UnavailableError(str(error)) from None
        save(path, content, inputs | self._inputs)
