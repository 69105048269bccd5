"""The hippocampus in one section, after Mesejo et al. 2012."""
