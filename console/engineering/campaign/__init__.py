"""Measures the gate on a profile: seeded plants, faults and moves, each held against an independent truth."""
