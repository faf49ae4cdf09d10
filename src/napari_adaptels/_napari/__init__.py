"""The napari plugin: controls in, layers out."""
