"""`profile import`: a site's own model, or its alarm list, into a profile."""
