"""What a fit or a repair found, as facts, and the views that word them."""
