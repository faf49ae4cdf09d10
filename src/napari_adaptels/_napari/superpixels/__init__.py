"""The Superpixels widget."""
