"""Runs the example agents, on their real client libraries, against a scripted model."""

import asyncio
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from string import Template

import pytest
from agents.mcp import MCPServerStdio

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
MODEL = "qwen3.5:2b"
VIEW = ["-f", str(EXAMPLES / "coding"), "--model", MODEL]


class ScriptedModel(HTTPServer):
    """Makes the tool calls of its script, one a turn, and then answers with the last result."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Completions)
        self.script, self.requests = [], []

    def offered(self, turn):
        return {tool["function"]["name"] for tool in self.requests[turn]["tools"]}

    def result(self, turn):
        content = self.requests[turn + 1]["messages"][-1]["content"]
        return content if isinstance(content, str) else "".join(part["text"] for part in content)


class Completions(BaseHTTPRequestHandler):
    def do_POST(self):
        model, turn = self.server, len(self.server.requests)
        model.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if turn < len(model.script):
            name, arguments = model.script[turn]
            function = {"name": name, "arguments": json.dumps(arguments)}
            message = {"tool_calls": [{"id": f"call_{turn}", "type": "function", "function": function}]}
        else:
            message = {"content": model.result(turn - 1)}
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"id": "1", "object": "chat.completion", "created": 0, "model": MODEL, "choices": [choice]}).encode())


@pytest.fixture
def model():
    with ScriptedModel() as server:
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "test.sh").write_text("echo 3 tests passed\n")
    return tmp_path / "work"


@pytest.fixture
def run_agent(model, workspace, tmp_path):
    subprocess.run(["toolcrib", "build", *VIEW, "--out", tmp_path / "snapshot"], check=True)
    serve = ["toolcrib", "serve", *VIEW, "--workspace", workspace, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as gateway:
        address = next(found for line in gateway.stderr if (found := re.search(r"127\.0\.0\.1:\d+", line)))
        environment = {
            "PATH": os.environ["PATH"],
            "TOOLCRIB_SNAPSHOT": str(tmp_path / "snapshot"),
            "TOOLCRIB_URL": f"http://{address[0]}",
            "OPENAI_BASE_URL": f"http://127.0.0.1:{model.server_port}/v1",
            "OPENAI_API_KEY": "unused",
        }
        yield lambda name, *args: subprocess.check_output(
            [sys.executable, EXAMPLES / "agents" / name, *args], env=environment, text=True, timeout=300
        ).strip()
        gateway.terminate()


@pytest.mark.parametrize("agent", [["mounted_file.py"], ["mcp_framework.py", MODEL]], ids=lambda agent: agent[0])
def test_agent_reaches_a_hidden_tool(model, run_agent, agent):
    model.script = [("discover_tools", {"query": "run the tests"}), ("call_tool", {"name": "test", "arguments": {}})]
    assert run_agent(*agent, "Do the tests pass?") == "3 tests passed"
    assert model.requests[0]["model"] == MODEL
    assert {"read", "shell", "discover_tools", "call_tool"} <= model.offered(0)
    assert "test" not in model.offered(0)
    assert json.loads(model.result(0))["matches"][0]["name"] == "test"


def test_selection_follows_the_task_and_the_models_discoveries(model, run_agent):
    model.script = [("test", {}), ("discover_tools", {"query": "run the tests"}), ("test", {})]
    assert run_agent("per_turn.py", MODEL, "Unpack the tarball.") == "3 tests passed"
    assert "extract" in model.offered(0) and "test" not in model.offered(0)
    assert "passed" not in model.result(0), "a tool that was not offered ran"
    assert {"extract", "test"} <= model.offered(2)


def test_desktop_configuration_starts_a_server(workspace):
    text = Template((EXAMPLES / "desktop" / "mcp.json").read_text()).substitute(TOOLCRIB_TOOLS=EXAMPLES / "coding")
    parameters = {**json.loads(text)["mcpServers"]["toolcrib"], "cwd": workspace}

    async def list_and_call():
        async with MCPServerStdio(parameters, client_session_timeout_seconds=120) as server:
            return await server.list_tools(), await server.call_tool("test", {})

    tools, result = asyncio.run(list_and_call())
    assert "apply_patch" in [tool.name for tool in tools]
    assert result.content[0].text.strip() == "3 tests passed"
