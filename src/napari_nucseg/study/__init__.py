"""From the results of batches to the statistics, figures and report of a paper."""
