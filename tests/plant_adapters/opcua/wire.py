"""The network between the adapter and a test's own server, with the faults that networks have."""

import asyncio
import contextlib
import struct

SECURITY_CHECKS_FAILED = 0x80130000


class Wire:
    """A TCP relay on loopback. `flowing` can be cleared, and answers can be delayed or lost.

    With `unsecured_only_at`, that path takes only unsecured channels, and every other only secure ones.
    """

    def __init__(self, port):
        self.port = port
        self.delay_s = 0.0
        self.answering = True
        self.unsecured_only_at = None
        self.flowing = asyncio.Event()
        self.flowing.set()
        self.sent = bytearray()
        self._relays = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.endpoint = f"opc.tcp://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.flowing.set()
        if self._relays:
            await asyncio.wait(self._relays, timeout=10)

    async def _accept(self, reader, writer):
        self._relays.add(asyncio.current_task())
        await self.flowing.wait()
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.port)
        await asyncio.gather(self._pass(reader, far_writer, back=writer), self._pass(far_reader, writer))

    async def _pass(self, reader, writer, back=None):
        hello = b""
        with contextlib.suppress(ConnectionError), contextlib.closing(writer):
            while data := await reader.read(1 << 16):
                await self.flowing.wait()
                if back:
                    self.sent += data
                    hello = hello or data
                    if (
                        self.unsecured_only_at
                        and data.startswith(b"OPN")
                        and hello.endswith(self.unsecured_only_at.encode()) != (b"#None" in data)
                    ):
                        back.write(b"ERRF" + struct.pack("<IIi", 16, SECURITY_CHECKS_FAILED, -1))
                        return
                elif not self.answering:
                    continue
                elif self.delay_s:
                    await asyncio.sleep(self.delay_s)
                writer.write(data)
