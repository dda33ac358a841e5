"""The numba kernel. It is compiled once and serves every profile."""
