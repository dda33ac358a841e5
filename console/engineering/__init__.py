"""The engineer's tools: lint, cases, campaigns, fitting and replay."""
