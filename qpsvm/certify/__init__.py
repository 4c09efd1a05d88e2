"""The checkers. They call no solver and never see a solver's status."""
