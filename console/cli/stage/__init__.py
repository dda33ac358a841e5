"""The demo. The console is in front; the plant, the station and the advisor are backstage, in a child."""
