"""Scene recognition with bags of visual words, as scikit-learn estimators."""

import lazy_loader

__version__ = "0.3.0"

# The names of __init__.pyi are imported on first use, so that the command starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("datasets")
