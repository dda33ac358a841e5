"""plantgate report"""

from pathlib import Path
from typing import Annotated

import typer

from console.cli.advise import Url
from console.cli.output import say, tell
from console.cli.secrets import FromStdin, read_password


def command(
    user: Annotated[str, typer.Option(metavar="NAME", help="Your account.")],
    url: Url = None,
    hours: Annotated[float, typer.Option(min=0.01, max=8760, help="How far back the shift goes.")] = 12,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write one page, with plots.")
    ] = None,
    password_stdin: FromStdin = False,
) -> None:
    """Print the shift's handover as Markdown."""
    import asyncio

    from console.client.client import DEFAULT_URL, Client
    from console.client.handover import fetch_handover
    from console.engineering.pages import save
    from console.engineering.report.writing import as_html, as_markdown, fetch_plots

    client, span_s = Client(url or DEFAULT_URL), hours * 3600
    password = read_password(password_stdin)

    async def report() -> None:
        async with client.visit(user, password):
            handover = await fetch_handover(client, span_s)
            say(as_markdown(handover))
            if html:
                save(html, as_html(handover, await fetch_plots(client, handover, span_s)))
                tell(f"Wrote {html}.")

    asyncio.run(report())
