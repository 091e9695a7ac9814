"""Showing an example: the words or regions that drive its score, and whether it may be shown unasked."""
