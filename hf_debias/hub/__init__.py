"""Ties to the Hugging Face libraries and the Hub."""
