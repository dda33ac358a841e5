"""The chance that a function of a standard normal vector is positive, down to very small chances."""
