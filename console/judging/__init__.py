"""From readings to a verdict, without I/O."""
