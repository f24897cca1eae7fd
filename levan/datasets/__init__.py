"""Boxed data sets: their file formats, and average precision."""
