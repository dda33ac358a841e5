"""The simulated plant: hidden truth, faults and its OPC UA server."""
