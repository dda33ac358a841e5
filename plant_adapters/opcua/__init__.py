"""Equipment reached over OPC UA."""
