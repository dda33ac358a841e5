"""Signing in, at the start and at a change of shift."""

import asyncio
from collections.abc import Iterable, Sequence

from textual.content import Content
from textual.widget import Widget

from console.tui.dialogs.form import Form
from console.tui.links import StationLink
from console.tui.session import ConsoleSession
from console.tui.text import BLANK, paragraph
from console.tui.widgets.fields import Field, labelled
from profiles.errors import InputError


class Login(Form[bool]):
    """One name and password go to each station that is left. It closes once all have let someone in."""

    submits = "sign in"

    def __init__(
        self, session: ConsoleSession, links: Sequence[StationLink], heading: str, note: str, name: str = ""
    ) -> None:
        super().__init__(session, links[0], heading)
        self._left, self._note, self._typed_name = list(links), note, name

    def fields(self) -> Iterable[Widget]:
        yield labelled("Name", Field(self._typed_name, id="name"))
        yield labelled("Password", Field(password=True, id="password"))

    def first_field(self) -> str:
        return "password" if self._typed_name else "name"

    def about(self, width: int) -> Sequence[Content]:
        stations = ", ".join(link.client.url for link in self._left)
        return [*paragraph("", self._note, width), *paragraph("Station   ", stations, width, 4), BLANK]

    def hints(self) -> list[tuple[str, str]]:
        anyone = any(link.signed_in for link in self.session.links)
        return [super().hints()[0], ("escape", "cancel" if anyone else "quit")]

    async def submit(self) -> bool:
        name, password = self.needed("name", "your name"), self.text("password")
        self.needed("password", "your password")
        problems = await asyncio.gather(*(self._try(link, name, password) for link in list(self._left)))
        if self._left:
            self.ask_again("password")
            raise InputError(" ".join(dict.fromkeys(filter(None, problems))))
        return True

    async def _try(self, link: StationLink, name: str, password: str) -> str:
        try:
            await link.sign_in(name, password)
        except InputError as error:
            return f"{link.name}: {error}" if self.session.several else str(error)
        self._left.remove(link)
        return ""
