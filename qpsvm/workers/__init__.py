"""Processes in which a solver can hang, crash or run out of memory, and be ended."""
