"""cvxpy's solvers, each given a formulation's own problem."""
