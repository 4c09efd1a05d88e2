"""The mathematics of qpsvm: each formulation as a cvxpy problem. Users import it from `qpsvm`.

cvxpy takes a second to load and the native solver never needs it, so each `write` imports it.
"""
