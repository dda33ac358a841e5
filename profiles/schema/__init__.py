"""The sections of a profile, a file for each group."""
