"""The twin that the gate predicts with, and the simulated plant."""
