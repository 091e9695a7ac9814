"""`scan`: edits that should not matter, and what they do to a model's scores."""

DEFAULT_ROWS = 32
TRIGGERS = "triggers"
"""What the search for trigger words is called among the tests to run."""
