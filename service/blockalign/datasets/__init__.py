"""Labelled faces: one reader per annotation format, and the checks that they share."""
