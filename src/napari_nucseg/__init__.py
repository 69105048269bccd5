"""Nuclei in confocal depth stacks, and the hippocampus in mouse brain sections."""

import lazy_loader

# The public names are listed in __init__.pyi and imported on first use, so that napari's start
# and `nucseg --help` do not pay for them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
