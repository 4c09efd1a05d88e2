"""Data in memory: validated, labelled, weighted, and the one way to touch it."""
