project = "napari-adaptels"
copyright = "2027, the napari-adaptels developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
autodoc_typehints = "none"  # The docstrings give the types.
napoleon_use_ivar = True
html_theme_options = {"page_width": "1100px"}
