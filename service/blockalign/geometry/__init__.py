"""Markups, similarities, the shape model and head pose.

A point is the complex number x + iy, in pixels of the upright image, with the first pixel's
centre at 0. A shape is an array of points, NaN where a point is hidden. Scaling and rotating a
shape is then one multiplication.
"""
