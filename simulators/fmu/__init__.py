"""Runs a Functional Mock-up Unit (FMU), which is native code, in a child process with limits.

`archive` unpacks it. `child` and `instance` run in the child, and alone import FMPy. `supervision` starts and
watches the child, `bound` gives the FMU a profile's tags and units, and `experiments` designs runs of it.
"""
