"""Removing a shortcut from a classifier that someone else trained. This module imports no torch."""

DEPTHS = ("auto", "last", "deep")
