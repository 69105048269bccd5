"""The default method: the same stages in any plane, on what two networks see."""
