"""The plantgate command."""
