"""`profile identify`: reads a tag list, and writes a learnt model into it."""
