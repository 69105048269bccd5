"""The hippocampus in napari: its widget, its layers, and its stages as layer operations."""
