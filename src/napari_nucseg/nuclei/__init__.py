"""Nuclei in one plane, after Harris et al. 2015."""
