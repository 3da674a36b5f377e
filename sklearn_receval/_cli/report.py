"""The results as one HTML page that needs no other file."""

import base64
import html
import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import sklearn_receval
from sklearn_receval._cli.results import Results, ResultTable
from sklearn_receval._cli.splitting import Split
from sklearn_receval._utils.extras import import_extra
from sklearn_receval._utils.text import printable
from sklearn_receval._utils.unix_times import unix_unit
from sklearn_receval.plot import LeaderboardDisplay, SplitDisplay

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: white;
  max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1, p { overflow-wrap: anywhere }
h1 { font-size: 1.6rem }
h2 { font-size: 1.2rem; margin: 2rem 0 .6rem; border-bottom: 1px solid #d5dae1 }
p { margin: .2rem 0 }
.wide { overflow-x: auto; margin: .8rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums;
  min-width: min(100%, 40rem) }
th, td { padding: .3rem .6rem; white-space: nowrap }
th { border-bottom: 2px solid #8993a1 }
tbody tr:nth-child(even) { background: #f3f5f8 }
caption, small, footer { color: #566070; font-size: .85rem }
caption { padding-top: .5rem }
img { max-width: 100%; vertical-align: top }
footer { margin-top: 2rem }
</style>"""


def write_report(title: str, results: Results, split: Split | None, path: Path) -> None:
    """Write the sections, then each leaderboard as a table and as plots."""
    parts = [_HEAD, _element("title", title), _element("h1", title)]
    for heading, lines in results.sections.items():
        parts += [_element("h2", heading), *(_element("p", line) for line in lines)]
        if heading == "Split" and split is not None and "time" in split.data.columns:
            parts.append(_timeline(split))
    for leaderboard in results.leaderboards:
        parts += _leaderboard(leaderboard)
    parts.append(_element("footer", f"sklearn-receval {sklearn_receval.__version__}"))
    path.write_text("\n".join([*parts, "</html>\n"]), encoding="utf-8")


def _leaderboard(leaderboard: ResultTable) -> Iterator[str]:
    yield _element("h2", leaderboard.title)
    yield from (_element("p", note) for note in leaderboard.notes)
    yield f'<div class="wide">{leaderboard.comparison.to_html()}</div>'
    size = 4.9, 0.9 + 0.4 * len(leaderboard.comparison.scores)
    for spec in leaderboard.tested_specs:
        draw = partial(LeaderboardDisplay.from_comparison, leaderboard.comparison, spec)
        yield _picture(draw, size, f"Each model's {spec} and its interval")


def _timeline(split: Split) -> str:
    first, last = split.data.summary()["times"]
    unit = None if isinstance(first, str) else unix_unit(first, last)
    draw = partial(SplitDisplay.from_splitter, split.folds, split.data.table, unit=unit)
    size = 9.8, 1.4 + 0.6 * len(split.folds)
    return _picture(draw, size, "The training and test rows over time")


def _picture(draw: Callable[..., Any], size: tuple[float, float], alt: str) -> str:
    matplotlib = import_extra("matplotlib", extra="cli")
    figures = import_extra("matplotlib.figure", extra="cli")
    svg = io.BytesIO()
    # The browser draws the text, in fonts that have the glyphs which matplotlib lacks.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "receval", "text.usetex": False}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = figures.Figure(size, layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(svg, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return f'<img alt="{html.escape(alt)}" width="{98 * size[0]:.0f}" src="{source}">'


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{html.escape(printable(text))}</{tag}>"
