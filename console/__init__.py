"""Everything between the readings and the people."""
