"""Whole stacks: lazy planes, their labels, and the corrections that users make."""
