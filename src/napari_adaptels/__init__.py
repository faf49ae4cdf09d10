"""Scale-adaptive superpixels for images and volumes."""

import lazy_loader

# Names load on first use, from the stub file, so that importing the package costs nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
