"""Sphinx settings of the manual; `make docs` builds it."""

import re
import sys
from inspect import ismodule
from pathlib import Path

import sklearn_receval

sys.path.append(str(Path(__file__).parent))

project = "sklearn-receval"
release = sklearn_receval.__version__

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autosummary", "repository_pages"]
templates_path = ["templates"]
exclude_patterns = ["api.rst", "templates"]

smartquotes = False  # quoted text is mostly Python strings
myst_heading_anchors = 6  # links to headings, spelled as on GitHub

# The API reference follows each module's `__all__`.
autosummary_generate = ["api.rst"]
autosummary_ignore_module_all = False
autodoc_typehints = "none"
default_role = "literal"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme = "pydata_sphinx_theme"
html_title = f"{project} {release}"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_copy_source = False
html_sidebars = {"**": ["contents.html"]}
html_theme_options = {"navbar_center": [], "show_toc_level": 2}


def is_inherited_noise(app, what, name, member, skip, options):
    """Leave out what scikit-learn adds to every estimator, as `set_fit_request`."""
    member = getattr(member, "fget", member)  # a property has no module of its own
    if str(getattr(member, "__module__", "")).startswith("sklearn."):
        return True
    return None


def link_public_names(app, what, name, obj, options, lines):
    """Link the public names in a docstring, looking in its own module first."""
    modules = [
        app.env.ref_context.get("py:module", "sklearn_receval"),
        "sklearn_receval",
    ]

    def link(match):
        for module in map(sys.modules.get, modules):
            if match[1] in module.__all__ and not ismodule(getattr(module, match[1])):
                return f":obj:`~{module.__name__}.{match[1]}`"
        return match[0]

    lines[:] = [re.sub(r"(?<![`:])`(\w+)`(?![`_])", link, line) for line in lines]


def setup(app):
    app.connect("autodoc-process-docstring", link_public_names)
    app.connect("autodoc-skip-member", is_inherited_noise)
