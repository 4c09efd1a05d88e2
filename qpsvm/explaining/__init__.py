"""The mathematics of a formulation, shown in symbols and in the numbers of a small data set."""
