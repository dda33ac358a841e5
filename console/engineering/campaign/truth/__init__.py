"""The true plant of a campaign. It shares nothing with the twin or the gate but the profile's text."""
