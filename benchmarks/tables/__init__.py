"""One module per table. Its `rows(bench)` yields the headings and then each row, and its `draw` makes any chart."""
