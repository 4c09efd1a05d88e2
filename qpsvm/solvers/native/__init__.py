"""The native solver: a file per algorithm, and `strategy` to choose among them."""
