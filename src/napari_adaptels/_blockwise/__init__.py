"""Segmenting an image that is not in memory, block by block, into a zarr store."""
