"""Turns a profile's equations into vector machine code for the solver to call."""
