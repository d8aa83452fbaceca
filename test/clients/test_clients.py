"""The official Python client against `toolcrib serve`, in each era and over each transport."""

import json
import shutil
import subprocess
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import anyio
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.types import CallToolResult, TextContent, ToolListChangedNotification

PATIENCE = 30
pytestmark = [
    pytest.mark.anyio,
    pytest.mark.parametrize("mode", ["auto", "legacy"]),
    pytest.mark.parametrize("transport", ["http", "stdio"]),
]


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"


@asynccontextmanager
async def connect(
    home: Path, transport: str, mode: str, changed: anyio.Event | None = None
) -> AsyncIterator[Client]:
    async def on_message(message: object) -> None:
        if changed and isinstance(message, ToolListChangedNotification):
            changed.set()

    shutil.copy(Path(__file__).with_name("tools.yaml"), home)
    (home / "work").mkdir()
    args = ["serve", "-f", str(home / "tools.yaml"), "--workspace", str(home / "work"), "--context-window", "128000"]
    async with AsyncExitStack() as stack:
        server: str | StdioServerParameters = StdioServerParameters(command="toolcrib", args=[*args, "--stdio"])
        if transport == "http":
            command = ["toolcrib", *args, "--listen", "127.0.0.1:0"]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
            stack.callback(process.terminate)
            assert process.stderr
            server = next(json.loads(line)["mcp"] for line in process.stderr if '"listening"' in line)
        stack.enter_context(anyio.fail_after(PATIENCE))
        client = await stack.enter_async_context(Client(server, mode=mode, message_handler=on_message))
        assert client.protocol_version == ("2025-11-25" if mode == "legacy" else "2026-07-28")
        yield client


def text(result: CallToolResult) -> str:
    assert isinstance(result.content[0], TextContent)
    return result.content[0].text


async def until(holds: Callable[[], bool]) -> None:
    while not holds():
        await anyio.sleep(0.02)


async def test_lists_discovers_and_calls(tmp_path: Path, transport: str, mode: str) -> None:
    async with connect(tmp_path, transport, mode) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names == ["shell", "weather", "discover_tools", "call_tool", "call_read_only_tool", "read_result"]

        found = json.loads(text(await client.call_tool("discover_tools", {"query": "say hello"})))
        call = {"name": found["matches"][0]["name"], "arguments": {"who": "世界"}}
        assert text(await client.call_tool("call_read_only_tool", call)) == "Hello, 世界\n"
        exited = await client.call_tool("shell", {"command": "exit 3"})
        assert not exited.is_error and "exit code 3" in text(exited)
        with pytest.raises(MCPError, match="no tool"):
            await client.call_tool("absent")


async def test_accepts_results_of_a_tool_with_an_output_schema(tmp_path: Path, transport: str, mode: str) -> None:
    async with connect(tmp_path, transport, mode) as client:
        await client.list_tools()
        small = await client.call_tool("weather", {"report": '{"sky": "clear"}'})
        assert small.structured_content == {"sky": "clear"}
        large = await client.call_tool("weather", {"report": json.dumps({"sky": "1 2 3 " * 5000})})
        assert "bytes omitted" in large.structured_content["sky"] and not large.is_error
        many = await client.call_tool("weather", {"report": json.dumps({"sky": "grey", "hours": [1] * 15000})})
        assert not many.is_error and many.structured_content["sky"] == "grey" and "_truncated" in many.structured_content
        wrong = await client.call_tool("weather", {"report": '{"sky": 7}'})
        assert not wrong.is_error and "not what the tool declares" in text(wrong)


async def test_reports_progress_and_cancels(tmp_path: Path, transport: str, mode: str) -> None:
    work = tmp_path / "work"
    command = "trap 'touch ended; exit' TERM; touch started; sleep 60 & wait"
    async with connect(tmp_path, transport, mode) as client:
        with anyio.CancelScope() as call:

            async def on_progress(progress: float, total: float | None, message: str | None) -> None:
                if (work / "started").exists():
                    call.cancel()

            await client.call_tool("shell", {"command": command}, progress_callback=on_progress)
        await until((work / "ended").exists)
        assert text(await client.call_tool("shell", {"command": "echo alive"})) == "alive\n"


async def test_hears_of_an_edit(tmp_path: Path, transport: str, mode: str) -> None:
    def edit() -> None:
        file = tmp_path / "tools.yaml"
        file.write_text(file.read_text().replace("[shell, weather]", "[greet]"))

    changed = anyio.Event()
    async with connect(tmp_path, transport, mode, changed) as client:
        if mode == "legacy":
            edit()
            await changed.wait()
        else:
            async with client.listen(tools_list_changed=True) as events:
                edit()
                await anext(events)
        assert (await client.list_tools()).tools[0].name == "greet"
