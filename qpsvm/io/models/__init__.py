"""Saved models: a versioned archive of JSON and plain arrays. Nothing in one is ever run."""
