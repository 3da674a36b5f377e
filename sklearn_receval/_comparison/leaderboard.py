"""A leaderboard in the terminal, Markdown, LaTeX and HTML."""

import html
import math
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

from sklearn_receval._utils.text import printable

_LATEX = {character: rf"\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "--": "-{}-{}",
    "±": r"$\pm$",
}
_BOOKTABS = [r"\toprule", r"\midrule", r"\bottomrule"]


class Cell(NamedTuple):
    """A value, its interval's margin, its spread over seeds, and its mark."""

    value: float
    margin: float
    spread: float
    mark: str
    best: bool


class _Style(NamedTuple):
    """How a format escapes text, and its templates for the parts of a cell."""

    escape: Callable[[str], str]
    best: str = "{}"
    margin: str = " ±{}"
    mark: str = " ({})"
    spread: str = " sd {}"
    digits: int = 4


class Leaderboard(NamedTuple):
    """Each model's cells, in the order shown."""

    specs: list[str]
    rows: dict[str, list[Cell]]
    notes: list[str]

    def _grid(self, style: _Style) -> list[list[str]]:
        def escape(text: str) -> str:
            return style.escape(printable(text))

        grid = [["", "model", *map(escape, self.specs)]]
        for number, (name, cells) in enumerate(self.rows.items(), 1):
            grid.append([str(number), escape(name), *(_cell(c, style) for c in cells)])
        return grid

    def _notes(self, escape: Callable[[str], str] = str) -> list[str]:
        return [escape(printable(note)) for note in self.notes]

    def text(self) -> str:
        """Return aligned plain text."""
        lines = ["  ".join(row).rstrip() for row in _align(self._grid(_Style(str)))]
        return "\n".join([*lines, "", *self._notes()]).rstrip()

    def markdown(self) -> str:
        """Return a pipe table."""
        head, *body = _align(self._grid(_Style(_escape_markdown, best="**{}**")))
        rule = ["-" * _width(title) for title in head]
        lines = [f"| {' | '.join(row)} |" for row in (head, rule, *body)]
        return "\n".join([*lines, "", *self._notes(_escape_markdown)]).rstrip()

    def latex(self, digits: int, *, booktabs: bool, escape: bool) -> str:
        """Return a ``tabular``, whose last row is the legend."""
        style = _Style(
            _escape_latex if escape else str,
            best=r"\textbf{{{}}}",
            margin=r" $\pm$ {}",
            mark="$^{{({})}}$",
            spread=r" {{\footnotesize sd {}}}",
            digits=digits,
        )
        head, *body = (" & ".join(row) + r" \\" for row in _align(self._grid(style)))
        top, middle, bottom = _BOOKTABS if booktabs else [r"\hline"] * 3
        lines = [rf"\begin{{tabular}}{{rl{'l' * len(self.specs)}}}", top, head, middle]
        lines += [*body, bottom]
        if self.notes:
            lines.append(self._latex_legend(digits, escape))
        return "\n".join([*lines, r"\end{tabular}"]) + "\n"

    def _latex_legend(self, digits: int, escape: bool) -> str:
        legend = " ".join(self._notes(_escape_latex))
        for name in [] if escape else [*self.rows, *self.specs]:
            legend = legend.replace(_escape_latex(name), name)
        # About as wide as the table, whose characters average less than half an em.
        plain = _align(self._grid(_Style(str, digits=digits)))
        width = max(0.42 * _width("  ".join(plain[0])), 16)
        cell = rf"\multicolumn{{{len(self.specs) + 2}}}{{p{{{width:.0f}em}}}}"
        return rf"{cell}{{\footnotesize {legend}}} \\"

    def html(self) -> str:
        """Return a ``table`` element."""
        style = _Style(
            html.escape,
            "<b>{}</b>",
            " <small>±{}</small>",
            spread=" <small>sd {}</small>",
        )
        head, *body = self._grid(style)

        def row(tag: str, cells: list[str]) -> str:
            inner = (f'<{tag} style="text-align: left">{c}</{tag}>' for c in cells)
            return f"<tr>{''.join(inner)}</tr>"

        return "\n".join(
            [
                # The last two classes keep notebooks from reading $...$ as a formula.
                '<table class="leaderboard tex2jax_ignore mathjax_ignore">',
                '<caption style="caption-side: bottom; text-align: left">'
                f"{'<br>'.join(self._notes(html.escape))}</caption>",
                f"<thead>{row('th', head)}</thead>",
                "<tbody>",
                *(row("td", cells) for cells in body),
                "</tbody>",
                "</table>",
            ]
        )


def _cell(cell: Cell, style: _Style) -> str:
    def number(value: float) -> str:
        return f"{value:.{style.digits}f}"

    text = "n/a" if math.isnan(cell.value) else number(cell.value)
    if cell.best:
        text = style.best.format(text)
    if not math.isnan(cell.margin):
        text += style.margin.format(number(abs(cell.margin)))
    if cell.mark:
        text += style.mark.format(cell.mark)
    if not math.isnan(cell.spread):
        text += style.spread.format(number(cell.spread))
    return text


def _width(text: str) -> int:
    spacing = (c for c in text if not unicodedata.combining(c))
    return sum(
        2 if unicodedata.east_asian_width(c) in ("W", "F") else 1 for c in spacing
    )


def _align(grid: list[list[str]]) -> list[list[str]]:
    widths = [max(map(_width, column)) for column in zip(*grid, strict=True)]
    return [
        [text + " " * (w - _width(text)) for text, w in zip(row, widths, strict=True)]
        for row in grid
    ]


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)


def _escape_latex(text: str) -> str:
    return re.sub("--|.", lambda match: _LATEX.get(match[0], match[0]), text)
