"""Readers for data files. `read.py` is the way in; each format has a file of its own."""
