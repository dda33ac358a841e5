"""The station's HTTP routes and the MCP server."""
