"""Numbers from labels: morphometry, NCR, and scores against a reference."""
