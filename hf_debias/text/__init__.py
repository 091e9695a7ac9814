"""Fitting a robust text classifier (PRIFT)."""
