"""Numba kernels: arrays in, arrays out, no argument checks."""
