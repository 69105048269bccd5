"""The Study widget."""
