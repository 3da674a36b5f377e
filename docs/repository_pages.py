"""A Sphinx extension that makes pages of the files outside docs/.

The manual links to the changelog, the contributing guide and the examples by relative
paths, which work on GitHub. Here those links lead to copies in docs/generated/.
"""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
GENERATED = ROOT / "docs" / "generated"
LINK_TO_COPY = r"\]\(\.\./(CHANGELOG|CONTRIBUTING|examples(?:/\w+)?)(?:\.md|\.py|/)?"

EXAMPLES_PAGE = """\
# Examples

Each of these scripts does a whole job. They are in the repository's `examples` folder.

```{toctree}
:glob:

examples/*
```
"""


def write_pages(app, config):
    (GENERATED / "examples").mkdir(parents=True, exist_ok=True)
    for name in ("CHANGELOG.md", "CONTRIBUTING.md"):
        text = (ROOT / name).read_text("utf-8").replace("](docs/", "](/")
        (GENERATED / name).write_text(text, "utf-8")
    (GENERATED / "examples.md").write_text(EXAMPLES_PAGE, "utf-8")
    for script in (ROOT / "examples").glob("*.py"):
        text = f"# {script.name}\n\n````python\n{script.read_text('utf-8')}````\n"
        (GENERATED / "examples" / f"{script.stem}.md").write_text(text, "utf-8")


def redirect_links(app, docname, source):
    source[0] = re.sub(LINK_TO_COPY, r"](/generated/\1.md", source[0])


def setup(app):
    app.connect("config-inited", write_pages)
    app.connect("source-read", redirect_links)
