"""Ways to an answer. None of them decides whether it is optimal."""
