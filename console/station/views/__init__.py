"""What consoles and advisors are shown. Nothing here changes the state."""
