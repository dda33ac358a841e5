"""Who people are, what they may do and see, and who is present."""
