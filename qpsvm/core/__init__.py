"""The records that every part shares, and `solve`, which joins the parts."""
