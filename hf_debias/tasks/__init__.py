"""The user's rows and evidence, read and checked once for every workflow."""
