"""Time solvers in worker processes and judge them by what they return."""
