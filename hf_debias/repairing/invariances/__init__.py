"""Making a classifier ignore edits that should not matter."""
