"""From a nearly optimal answer to the exact one, with exact zeros."""
