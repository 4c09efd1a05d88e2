"""Solving with a kernel: a file per algorithm, and `strategy` to choose among them."""
