"""Learns a model and its error from samples. It reads and writes no file.

`history` puts the samples on one grid. For each instrument, `search` chooses a `response` to the actuators,
and `error` fits what that leaves unexplained. `equations` states the result as an ordinary model, and
`experience` says what the samples covered.
"""
