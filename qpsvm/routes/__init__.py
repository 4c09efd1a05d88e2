"""From a solver to a Solution: a file for each kind of formulation."""
