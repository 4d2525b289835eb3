"""Sphinx's settings, for `make docs`.

The source folder is the repository's root, so that a relative link means the same there and on the site.
"""

import sys
from pathlib import Path

import streampol

sys.path.insert(0, str(Path(__file__).parent))

project = "streampol"
release = streampol.__version__
extensions = ["c_header", "myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**"]
exclude_patterns = [".*", "build*"]
myst_heading_anchors = 3

# In a docstring, `name` links to that object if there is one, and is plain code otherwise.
default_role = "py:obj"
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # Most parameters take any array, so their docstrings say more than their types.
# PyTorch and JAX must be real, because their modules register ops on import.
autodoc_mock_imports = ["dask", "distributed", "mpi4py"]
maximum_signature_line_length = 100
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"streampol {release}"
html_show_copyright = False
html_copy_source = False
