"""From a person's command to the write, its read-back and its effect."""
