"""The optimum in rational arithmetic, for what float64 cannot decide."""
