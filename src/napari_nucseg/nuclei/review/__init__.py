"""Guided review: which nuclei to ask the user about, in what order, and what answers do."""
