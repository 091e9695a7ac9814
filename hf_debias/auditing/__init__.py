"""Which group a classifier fails: scores, their intervals, and the report."""
