"""Every snippet of the manual runs, and every link leads somewhere."""

import doctest
import re
import sys
import types
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OPTIONAL = {"cornac", "implicit", "lightfm", "lightgbm", "surprise", "torch"}
OPTIONAL |= {"faiss", "optuna", "optuna_integration", "skorch"}
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def snippets(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.filterwarnings("ignore:OptunaSearchCV is experimental")
@pytest.mark.filterwarnings("ignore:`optuna.terminator` module:FutureWarning")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if snippets(p, "py(?:thon|con)")], ids=lambda p: p.name
)
def test_python_snippets(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    # As __main__, so that classes of the page are pickled by value, as a script's are.
    script = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", script)
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    )
    try:
        for snippet in snippets(page, "py(?:thon|con)"):
            for module in OPTIONAL & set(re.findall(r"(?:from|import) (\w+)", snippet)):
                if find_spec(module) is None:
                    pytest.skip(f"{module} is not installed")
            if not snippet.startswith(">>>"):
                exec(compile(snippet, page.name, "exec"), vars(script))
                continue
            test = doctest.DocTestParser().get_doctest(snippet, {}, page.name, None, 0)
            test.globs = vars(script)
            assert not runner.run(test, clear_globs=False).failed
    finally:
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close("all")


@every_page
def test_links(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(), flags=re.M | re.S)
    for path, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose)
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings
            ]


def test_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
