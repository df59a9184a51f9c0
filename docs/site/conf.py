"""Sphinx's settings for `make docs`. The pages are the Markdown files that a clone has anyway."""

import re
from importlib import metadata

project = "gramfit"
release = metadata.version(project)
root_doc = "README"
include_patterns = ["*.md", "docs/**"]

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]
myst_heading_anchors = 3
autodoc_typehints = "none"  # the docstrings say what each parameter takes, in words
autodoc_member_order = "bysource"
napoleon_use_ivar = True
napoleon_use_rtype = False
smartquotes = False  # quotes and dashes are often code
strip_signature_backslash = True  # or names such as coef_ lose their underscore
default_role = "literal"

html_theme = "furo"
html_title = project
html_show_copyright = False


def add_contents(app, page, source):
    """The sidebar follows the README's table of pages, so that they are listed once."""
    if page == root_doc:
        manual = re.findall(r"^\| \[(.+?)\]\((docs/\S+)\.md\)", source[0], re.MULTILINE)
        entries = [f"{title} <{path}>" for title, path in manual]
        entries += ["docs/site/api", "docs/site/commands", "CHANGELOG", "CONTRIBUTING"]
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", *entries, "```"])


def setup(app):
    app.connect("source-read", add_contents)
