"""Nuclei as 3-D objects: one id for each through a finely stepped stack."""
