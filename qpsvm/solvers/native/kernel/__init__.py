"""Solving with a kernel: a file per algorithm, and `route` to choose among them."""
