"""The solvers of what is no convex problem."""
