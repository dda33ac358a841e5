"""A controller for tests. Its program runs here; asyncua or node-opcua serves it from a child process."""

import json
import queue
import shutil
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

import pytest

from plant_adapters.opcua.certificates import make_certificate

ROOT = Path(__file__).parents[3]
NAMESPACE, OTHER_NAMESPACE = "urn:example:unit", "urn:example:other"
USER, PASSWORD = "gate", "correct-horse-9"
PATIENCE_S = 120
SCAN_S = 0.05
COMMANDS = {
    "asyncua": [sys.executable, "-m", "tests.plant_adapters.opcua.asyncua_server"],
    "node-opcua": ["node", str(ROOT / "tests/node/server.js")],
}


class Write(NamedTuple):
    name: str
    value: object
    type: str
    decorated: bool  # it carried a timestamp


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Controller:
    """It has two session slots and takes four nodes a request, unless `limits` say otherwise.

    `handlers` decide writes and calls by node: each takes the value and returns a status's name, and may take
    its time. A `native` node has no handler: the server's own stack reads and writes it. `program` runs on
    every scan, as does the heartbeat, while `running`.
    """

    def __init__(self, kind, folder, nodes, methods=(), **limits):
        if kind == "node-opcua" and not (
            shutil.which("node") and (ROOT / "tests/node/node_modules").is_dir()
        ):
            pytest.skip("node-opcua is not installed; `make test` installs it")
        self.kind, self.folder, self.port = kind, folder, free_port()
        self.endpoint = f"opc.tcp://127.0.0.1:{self.port}"
        self.certificate, self.key = folder / "client.der", folder / "client.pem"
        make_certificate(self.certificate, self.key, days=100)
        self._nodes = {"Beat": {"type": "Int16", "value": 0}} | nodes
        self._methods = [{"name": name, "gives": {}} | keys for name, keys in dict(methods).items()]
        self._limits = {"sessions": 2, "nodes_a_request": 4} | limits
        self._talking, self._scanning = threading.Lock(), threading.RLock()
        self._forget()

    def start(self, namespaces=(NAMESPACE, OTHER_NAMESPACE)):
        plan = {"port": self.port, "folder": str(self.folder), "trusted": str(self.certificate)}
        plan |= {"user": USER, "password": PASSWORD, "namespace": NAMESPACE, "namespaces": namespaces}
        plan |= {"nodes": [self._described(key, node) for key, node in self._nodes.items()]}
        (self.folder / "plan.json").write_text(json.dumps(plan | {"methods": self._methods} | self._limits))
        self.values = {key: node["value"] for key, node in self._nodes.items()}
        with (self.folder / "server.log").open("a") as log:
            self._process = subprocess.Popen(
                [*COMMANDS[self.kind], str(self.folder / "plan.json")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                cwd=ROOT,
            )
        self._results, self._stopping = queue.Queue(), threading.Event()
        threading.Thread(target=self._listen, args=(self._process, self._results), daemon=True).start()
        self._result()
        self._scanner = threading.Thread(target=self._scan, daemon=True)
        self._scanner.start()
        return self

    def stop(self):
        """As a power cut does it."""
        self._stopping.set()
        self._scanner.join()
        with self._talking:
            self._process.kill()
            self._process.wait()
            self._process.stdin.close()

    def reset(self):
        with self._scanning:
            touched = self._touched - {"Beat"}
            self._forget()
            self.order("service", level=255, state=0)
            for key in touched & self._nodes.keys():
                self.set(key, self._nodes[key]["value"])

    def set(self, name, value, *, stamp_s=None, **status):
        self.values[name] = value
        self._touched.add(name)
        self.order(
            "set", name=name, value=value, stamp_s=stamp_s or time.time() + self.clock_error_s, **status
        )

    def get(self, name):
        return self.order("get", name=name)

    def add(self, name, **node):
        self.order("add", **self._described(name, node))

    def order(self, order, **fields):
        with self._talking:
            if self._stopping.is_set():
                return None
            print(json.dumps({"order": order} | fields), file=self._process.stdin, flush=True)
            return self._result()

    def _forget(self):
        self.handlers, self.writes, self._touched = {}, [], set()
        self.running, self.program, self.clock_error_s = True, None, 0.0

    def _described(self, key, node):
        return {"key": key, "name": key, "namespace": NAMESPACE, "stamp_s": time.time()} | node

    def _result(self):
        message = self._results.get(timeout=PATIENCE_S)
        if message is None:
            raise RuntimeError(f"{self.kind} ended: {(self.folder / 'server.log').read_text()[-2000:]}")
        return message["result"]

    def _listen(self, process, results):
        with process.stdout:
            for line in process.stdout:
                message = json.loads(line)
                if "result" in message:
                    results.put(message)
                else:
                    threading.Thread(target=self._decide, kwargs=message, daemon=True).start()
        results.put(None)

    def _decide(self, asked, **fields):
        write = Write(**fields)
        self.writes.append(write)
        self._touched.add(write.name)
        if write.decorated:
            status = "BadWriteNotSupported"
        elif write.name in self.handlers:
            status = self.handlers[write.name](write.value)
        else:
            status = None if write.type == "method" else self.set(write.name, write.value)
        status, *outputs = status if isinstance(status, tuple) else [status or "Good"]
        self.order("answer", asked=asked, status=status, outputs=outputs)

    def _scan(self):
        while not self._stopping.wait(SCAN_S):
            with self._scanning:
                if self.running:
                    self.set("Beat", (self.values["Beat"] + 32769) % 65536 - 32768)
                    if self.program:
                        self.program()
