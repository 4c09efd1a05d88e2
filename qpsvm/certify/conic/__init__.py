"""The check of any convex cvxpy problem."""
