"""Nuclei in one plane, after Harris et al. 2015. `pipeline` calls the steps in order."""
