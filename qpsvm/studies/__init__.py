"""What builds on `solve`: several solves, read together."""
