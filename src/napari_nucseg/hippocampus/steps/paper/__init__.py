"""The stages as Mesejo et al. published them, for sagittal sections."""
