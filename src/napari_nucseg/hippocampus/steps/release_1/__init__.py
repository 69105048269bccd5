"""What release 0.1.0 added to the paper's stages.

Its analyses hold neither their labels nor its network, so only this opens them with the numbers
that they were saved with. It runs for a model of format 1, and for nothing else.
"""
