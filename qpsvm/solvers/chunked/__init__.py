"""Fewer rows, where no machine holds them all: a sample, then a band and sums from each pass."""
