"""Gives the MCP tools to llama.cpp with a small instruction model: their tokens, and whether calls fit them.

Needs `llama-server` on the PATH. The model is too small to advise; it shows only that the schemas are taken.
"""

import asyncio
import json
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import jsonschema
import mcp

from console.api.mcp_server import create_server
from tests.benchmarks import timing
from tests.benchmarks.gguf_file import convert
from tests.stations import rig

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PLANTS = ("reactor", "column", "robot")
START_WITHIN_S = 60
MOST_TOKENS = 250
BRIEF = [[closer, 3.0] for closer in ('"', '",', '"}', "]", "],", "}")]  # left alone, the model never ends
# The model's own template has no place for tools. This one shows them in the form that Hermes models use.
TEMPLATE = """\
<|im_start|>system
Call a function, as <tool_call>{"name": ..., "arguments": ...}</tool_call>. Be brief.
{% if tools %}<tools>{% for tool in tools %}{{ tool | tojson }}{% endfor %}</tools>{% endif %}<|im_end|>
{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or "" }}{% for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


@contextmanager
def llama_server(folder):
    convert(MODEL, folder / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "--model", folder / "model.gguf", "--host", "127.0.0.1", "--port", str(port)]
    command += [
        "--threads",
        "1",
        "--parallel",
        "1",
        "--ctx-size",
        "8192",
        "--jinja",
        "--chat-template",
        TEMPLATE,
    ]
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=600) as http,
    ):
        try:
            for _ in range(START_WITHIN_S):
                time.sleep(1)
                with suppress(httpx.TransportError):
                    if http.get("/health").is_success:
                        break
            yield http
        finally:
            process.kill()


def function_of(tool):
    """As hosts pass an MCP tool on."""
    function = {"name": tool.name, "description": tool.description, "parameters": tool.input_schema}
    return {"type": "function", "function": function}


def tokens(http, value):
    text = json.dumps(value, separators=(",", ":"))
    return len(http.post("/tokenize", json={"content": text}).json()["tokens"])


def ask(http, request, **options):
    body = {"messages": [{"role": "user", "content": request}], "seed": 0, **options}
    return http.post("/v1/chat/completions", json=body)


def offer(http, tools):
    """llama.cpp builds a grammar from the schemas before the first token, or refuses the request."""
    functions = [function_of(tool) for tool in tools]
    reply = ask(http, "Start.", tools=functions, tool_choice="required", max_tokens=1)
    return "taken" if reply.is_success else f"refused: {reply.json()['error']['message']:.70}"


async def call(http, agent, tool):
    """The model writes arguments under the tool's grammar. It is too small to choose a tool by itself."""
    request = f"The reactor is hot. Give short JSON arguments for `{tool.name}`. {tool.description}"
    shape = {"type": "json_schema", "json_schema": {"schema": tool.input_schema}}
    reply = ask(http, request, response_format=shape, max_tokens=MOST_TOKENS, logit_bias=BRIEF)
    (choice,) = reply.raise_for_status().json()["choices"]
    if choice["finish_reason"] != "stop":
        return f"not finished in {MOST_TOKENS} tokens", ""
    arguments = json.loads(choice["message"]["content"])
    jsonschema.validate(arguments, tool.input_schema)
    result = await agent.call_tool(tool.name, arguments)
    return "fit", f"{result.content[0].text:.50}" if result.is_error else "a reply"


async def main(folder):
    sizes, calls = [], []
    with llama_server(folder) as http:
        for plant in PLANTS:
            async with rig(plant, folder / plant) as built, mcp.Client(create_server(built.advisor)) as agent:
                tools = (await agent.list_tools()).tools
                count = tokens(http, [function_of(tool) for tool in tools])
                sizes.append((plant, len(tools), count, offer(http, tools)))
                if plant == PLANTS[0]:
                    calls = [(tool.name, *await call(http, agent, tool)) for tool in tools]
    timing.print_table(f"The tool list, with {MODEL}", ("Plant", "Tools", "Tokens", "In llama.cpp"), sizes)
    timing.print_table("The model's calls on the reactor", ("Tool", "Arguments", "plantgate gave"), calls)
    return any(taken != "taken" for *_, taken in sizes)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(asyncio.run(main(Path(scratch))))
