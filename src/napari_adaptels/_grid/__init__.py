"""Where pixels lie in the kernels' arrays, and how an image is cut into boxes and tiles."""
