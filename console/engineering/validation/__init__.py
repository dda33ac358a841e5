"""`profile validate`: replays a profile over recordings, and scores it against what followed."""
