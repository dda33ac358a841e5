"""Estimates a model's parameters, their uncertainty and instrument noise from recordings."""
