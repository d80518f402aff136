"""The colour variables of the stylesheets, and a project's own colours."""

import re
from functools import lru_cache

_VARIABLE = re.compile(r"var\((--[\w-]+)\)")
_PAINT = re.compile(r"""(?:color|background|fill|stroke|--[\w-]+)\s*[:=]\s*["']?([#\w-]+)""", re.IGNORECASE)
_COLOUR_FUNCTIONS = ("rgb", "rgba", "hsl", "hsla", "hwb", "lab", "lch", "oklab", "oklch", "color", "linear-gradient")


class Palette:
    """The variables that a stylesheet's `:root` rules set, outside any `@media`. The last value of each holds.

    They are written out for a PDF, since WeasyPrint is slow on `var()`, and has none inside an SVG.
    """

    def __init__(self, stylesheet: str) -> None:
        from tinycss2 import parse_blocks_contents, parse_stylesheet, serialize

        self._values: dict[str, str] = {}
        for rule in parse_stylesheet(stylesheet, skip_comments=True):
            if rule.type == "qualified-rule" and serialize(rule.prelude).strip() == ":root":
                for it in parse_blocks_contents(rule.content):
                    if it.type == "declaration" and it.name.startswith("--"):
                        self._values[it.name] = self.written_out(serialize(it.value).strip())

    def written_out(self, text: str) -> str:
        return _VARIABLE.sub(lambda use: self._values.get(use[1], use[0]), text)


@lru_cache(maxsize=4)
def palette(stylesheet: str) -> Palette:
    return Palette(stylesheet)


def needs_light_page(own_files: str) -> bool:
    """Whether a project fixes colours and gives none for a dark screen, where its dark text could not be read."""
    if not own_files or "prefers-color-scheme" in own_files:
        return False
    from tinycss2.color4 import parse_color

    words = {word.lower() for word in _PAINT.findall(own_files)} - {"transparent", "currentcolor"}
    return any(word in _COLOUR_FUNCTIONS or parse_color(word) for word in words)
