"""A site's linear model as a profile's equations. It reads and writes no file.

`systems` holds the model in continuous time, `step_fit` gets there from step responses, and `equations`
states it with its uncertainty.
"""
