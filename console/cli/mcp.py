"""plantgate mcp"""

from console.cli.advise import Url, advisor_client
from console.cli.secrets import TokenFile


def command(url: Url = None, token_file: TokenFile = None) -> None:
    """Serve the advisor's side of the API to an agent, as MCP on standard input and output."""
    import asyncio

    async def serve() -> None:
        async with advisor_client(url, token_file) as client:
            from console.api.mcp_server import serve_stdio

            await serve_stdio(client)

    asyncio.run(serve())
