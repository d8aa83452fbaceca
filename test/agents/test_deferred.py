"""Runs the deferred examples against scripted providers, which refuse a request that their SDK's types do not hold."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest
from anthropic.types import ToolParam, ToolResultBlockParam
from openai.types.responses import FunctionToolParam, ResponseToolSearchOutputItemParamParam, ToolSearchToolParam
from pydantic import TypeAdapter

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
POLICY = """
apiVersion: toolcrib.dev/v1alpha1
kind: ToolTierPolicy
metadata: {name: coding}
spec:
  selector: {}
  tiers: [{name: all, minContextWindow: 0, full: [read], others: Listed}]
  models: [{name: claude-sonnet-4-5}, {name: gpt-5.4, format: openai-responses}]
"""
# Each tool is found by its word and then called, which makes ten turns before the answer.
WORDS = ["alpha", "bravo", "charlie", "delta", "echo"]
SCRIPT = [step for word in WORDS for step in (("search", word), ("call", f"say_{word}"))]


def unpacked(value):
    """Pydantic checks an Iterable only as it is read."""
    if isinstance(value, dict):
        return {key: unpacked(member) for key, member in value.items()}
    return [unpacked(item) for item in value] if isinstance(value, list | Iterator) else value


def holds(kind):
    """Pydantic drops a key that a type lacks, so a value must also come back unchanged."""
    adapter = TypeAdapter(kind)

    def check(value):
        assert unpacked(adapter.validate_python(value)) == value

    return check


class Claude:
    agent, model = "deferred_anthropic.py", "claude-sonnet-4-5"
    check_tool, check_result = map(staticmethod, map(holds, (ToolParam, ToolResultBlockParam)))

    def read(self, request):
        """Returns the prompt's parts as the model is given them, and the tools that it can call."""
        declared = {tool["name"]: tool for tool in request["tools"]}
        assert len(declared) == len(request["tools"])
        for tool in request["tools"]:
            self.check_tool(tool)
        loaded = [tool for tool in request["tools"] if not tool.get("defer_loading")]
        assert loaded, "every tool is deferred"
        prompt = [list(loaded), request["messages"][0]]
        for message in request["messages"][1:]:
            prompt.append(message)
            for result in message["content"] if message["role"] == "user" else []:
                self.check_result(result)
                for block in result["content"] if isinstance(result["content"], list) else []:
                    assert block["type"] == "tool_reference", "text is beside a reference"
                    assert declared[block["tool_name"]]["defer_loading"]
                    prompt.append(declared[block["tool_name"]])
                    loaded.append(declared[block["tool_name"]])
        return prompt, {tool["name"] for tool in loaded}

    def reply(self, id, kind, text):
        block = {
            "search": {"type": "tool_use", "id": id, "name": "discover_tools", "input": {"query": text}},
            "call": {"type": "tool_use", "id": id, "name": text, "input": {}},
            "answer": {"type": "text", "text": text},
        }[kind]
        return {"id": id, "type": "message", "role": "assistant", "model": self.model, "content": [block]}


class GPT:
    agent, model = "deferred_openai.py", "gpt-5.4"
    check_tool, check_result = map(staticmethod, map(holds, (FunctionToolParam | ToolSearchToolParam, ResponseToolSearchOutputItemParamParam)))

    def read(self, request):
        loaded = list(request["tools"])
        assert [tool["execution"] for tool in loaded if tool["type"] == "tool_search"] == ["client"]
        for item in request["input"]:
            if item.get("type") == "tool_search_output":
                self.check_result(item)
                loaded += item["tools"]
        for tool in loaded:
            self.check_tool(tool)
        return [request["tools"], *request["input"]], {tool.get("name") for tool in loaded}

    def reply(self, id, kind, text):
        item = {
            "search": {"type": "tool_search_call", "execution": "client", "call_id": id, "arguments": {"query": text}},
            "call": {"type": "function_call", "call_id": id, "name": text, "arguments": "{}"},
            "answer": {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text, "annotations": []}]},
        }[kind]
        return {"id": id, "object": "response", "model": self.model, "output": [{"id": id, "status": "completed", **item}]}


class Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        server, turn = self.server, len(self.server.prompts)
        try:
            prompt, callable_tools = server.api.read(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            kind, text = server.script[turn] if turn < len(server.script) else ("answer", "Done.")
            assert kind != "call" or text in callable_tools, f"{text} is not loaded"
            server.prompts.append([json.dumps(part) for part in prompt])
            server.after.get(turn, lambda: None)()
            status, reply = 200, server.api.reply(f"id_{turn}", kind, text)
        except Exception as refusal:
            status, reply = 400, {"error": {"message": repr(refusal)}}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


@pytest.fixture
def tools(tmp_path):
    folder = shutil.copytree(EXAMPLES / "coding", tmp_path / "tools")
    (folder / "policy.yaml").write_text(POLICY)
    for word in WORDS:
        spec = {"name": f"say_{word}", "description": f"Say {word}.", "run": {"runner": "coding", "command": ["echo", f"said {word}"]}}
        tool = {"apiVersion": "toolcrib.dev/v1alpha1", "kind": "Tool", "metadata": {"name": word}, "spec": spec}
        (folder / f"{word}.json").write_text(json.dumps(tool))
    return folder


@pytest.fixture
def gateway(tools, tmp_path):
    (tmp_path / "work").mkdir()
    serve = ["toolcrib", "serve", "-f", tools, "--workspace", tmp_path / "work", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as process:
        yield "http://" + next(found for line in process.stderr if (found := re.search(r"127\.0\.0\.1:\d+", line)))[0]
        process.terminate()


@pytest.fixture(params=[Claude, GPT])
def converse(request, gateway):
    def run(script, after):
        with HTTPServer(("127.0.0.1", 0), Provider) as server:
            server.api, server.script, server.after, server.prompts = request.param(), script, after, []
            threading.Thread(target=server.serve_forever).start()
            url = f"http://127.0.0.1:{server.server_port}"
            environment = {"PATH": os.environ["PATH"], "TOOLCRIB_URL": gateway}
            for provider in ("ANTHROPIC", "OPENAI"):
                environment |= {f"{provider}_BASE_URL": url, f"{provider}_API_KEY": "unused"}
            try:
                command = [sys.executable, EXAMPLES / "agents" / server.api.agent, server.api.model, "Say the words."]
                assert subprocess.check_output(command, env=environment, text=True, timeout=300).strip() == "Done."
            finally:
                server.shutdown()
            return server.prompts

    return run


def test_no_prompt_byte_changes_before_the_last_message(converse):
    prompts = converse(SCRIPT, {})
    assert len(prompts) == 11
    for earlier, later in zip(prompts, prompts[1:]):
        assert later[: len(earlier)] == earlier
    assert "Say alpha." not in "".join(prompts[0])
    assert all(f"said {word}" in "".join(prompts[-1]) for word in WORDS)


def test_a_revision_that_removes_a_loaded_tool_breaks_no_reference(converse, tools, gateway):
    def remove():
        (tools / "alpha.json").unlink()
        deadline = time.monotonic() + 120
        while httpx.get(gateway + "/readyz", trust_env=False, timeout=120).headers["Toolcrib-Revision"] == "1":
            assert time.monotonic() < deadline
            time.sleep(0.05)

    prompts = converse([*SCRIPT[:4], ("call", "say_alpha")], {2: remove})
    assert "said bravo" in "".join(prompts[-1])
    assert "has no tool" in prompts[-1][-1]
