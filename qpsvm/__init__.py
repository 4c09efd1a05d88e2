"""Support vector machines as quadratic programs."""
