"""Kernels on data: the Gram matrix, its rows, and classifiers made of them."""
