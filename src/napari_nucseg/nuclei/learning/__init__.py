"""Learning from users: examples, the changes that are tried on them, and which of those stay."""
