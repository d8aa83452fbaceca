"""Times an import of GitHub's OpenAPI document, and a call through it, beside FastMCP's from_openapi.

Run it with a Python that has FastMCP, and with toolcrib on PATH:  python bench.py import|call DOCUMENT
"""

import asyncio
import http.client
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

ROUNDS = 3
CALLS = 100


def fastmcp_server(document: str, base_url: str) -> Any:
    import httpx2
    from fastmcp import FastMCP

    client = httpx2.AsyncClient(base_url=base_url, trust_env=False)
    started = time.perf_counter()
    server = FastMCP.from_openapi(json.loads(Path(document).read_bytes()), client=client)
    print(time.perf_counter() - started, flush=True)
    return server


async def serve_api(port: int, document: str) -> None:
    """Answers every request with the document's own example of a user."""
    body = json.dumps(json.loads(Path(document).read_bytes())["components"]["examples"]["public-user-default-response"]["value"]).encode()
    reply = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)

    class Answer(asyncio.Protocol):
        def connection_made(self, transport: Any) -> None:
            self.transport = transport

        def data_received(self, data: bytes) -> None:
            self.transport.write(reply * data.count(b"\r\n\r\n"))

    await (await asyncio.get_running_loop().create_server(Answer, "127.0.0.1", port)).serve_forever()


def itself(*args: object) -> list[str]:
    return [sys.executable, __file__, *map(str, args)]


def run(command: list[str]) -> tuple[float, float, bytes]:
    """Returns a process's seconds, its peak memory in MiB, and its output."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL).pid, 0)
        seconds = time.perf_counter() - started
        assert status == 0, command
        output.seek(0)
        return seconds, usage.ru_maxrss / 1024, output.read(100)


def time_import(document: str) -> None:
    for _ in range(ROUNDS):
        seconds, memory, _output = run(["toolcrib", "import", document])
        print(f"toolcrib, the whole command: {seconds:.2f} s, {memory:.0f} MiB")
        seconds, memory, output = run(itself("fastmcp-import", document))
        print(f"FastMCP, reading and from_openapi: {float(output):.2f} s, {memory:.0f} MiB ({seconds:.2f} s with Python's start)")


class Client:
    """An MCP client with one connection, which does no more for a call than read its reply."""

    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        self.headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        self.send({"id": 0, "method": "initialize", "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}})
        self.headers["Mcp-Protocol-Version"] = "2025-11-25"
        self.send({"method": "notifications/initialized"})

    def send(self, message: dict[str, object]) -> bytes:
        self.connection.request("POST", "/mcp", json.dumps({"jsonrpc": "2.0", **message}).encode(), self.headers)
        response = self.connection.getresponse()
        if session := response.getheader("Mcp-Session-Id"):
            self.headers["Mcp-Session-Id"] = session
        return response.read()

    def time_call(self, number: int, tool: str) -> float:
        started = time.perf_counter()
        reply = self.send({"id": number, "method": "tools/call", "params": {"name": tool, "arguments": {"username": "octocat"}}})
        seconds = time.perf_counter() - started
        assert b"monalisa octocat" in reply and b'"isError":true' not in reply, reply
        return seconds


def start(stack: ExitStack, command: list[str]) -> int:
    """Runs a command on a free port, which stands for PORT in it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    process = stack.enter_context(subprocess.Popen([word.replace("PORT", str(port)) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
    stack.callback(process.terminate)
    while process.poll() is None:
        with socket.socket() as attempt:
            if attempt.connect_ex(("127.0.0.1", port)) == 0:
                return port
        time.sleep(0.1)
    raise RuntimeError(f"{command} ended")


def time_calls(document: str) -> None:
    with ExitStack() as stack:
        base_url = f"http://127.0.0.1:{start(stack, itself('api', document, 'PORT'))}"
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        runner = {"apiVersion": "toolcrib.dev/v1alpha1", "kind": "ToolRunner", "metadata": {"name": "github"}, "spec": {"http": {"baseURL": base_url}}}
        (home / "runner.json").write_text(json.dumps(runner))
        (home / "tools.yaml").write_bytes(subprocess.run(["toolcrib", "import", "--runner", "github", document], capture_output=True, check=True).stdout)
        ours = start(stack, ["toolcrib", "serve", "-f", str(home), "--context-window", "200000", "--listen", "127.0.0.1:PORT"])
        theirs = start(stack, itself("fastmcp-serve", document, "PORT", base_url))
        contenders = {"toolcrib": (Client(ours), "users_get-by-username"), "FastMCP": (Client(theirs), "usersget_by_username")}
        for turn in range(ROUNDS):
            for name, (client, tool) in contenders.items():
                times = [client.time_call(1 + turn * CALLS + i, tool) for i in range(CALLS)]
                print(f"{name}: median {statistics.median(times) * 1000:.2f} ms")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["import", document]:
            time_import(document)
        case ["call", document]:
            time_calls(document)
        case ["api", document, port]:
            asyncio.run(serve_api(int(port), document))
        case ["fastmcp-import", document]:
            fastmcp_server(document, "http://127.0.0.1")
        case ["fastmcp-serve", document, port, base_url]:
            fastmcp_server(document, base_url).run(transport="http", host="127.0.0.1", port=int(port), json_response=True, show_banner=False, log_level="warning")
        case _:
            sys.exit(__doc__)
