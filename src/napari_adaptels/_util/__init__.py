"""Plumbing that knows nothing of superpixels."""
