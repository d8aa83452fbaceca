"""The tools that the conformance suite asks for, as an MCP server for Toolcrib to import and pass calls to."""

from typing import Any

import anyio
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

TEXT = types.TextContent(type="text", text="Some text.")
IMAGE = types.ImageContent(type="image", mime_type="image/png", data="aW1hZ2U=")
AUDIO = types.AudioContent(type="audio", mime_type="audio/wav", data="YXVkaW8=")
FILE = types.EmbeddedResource(
    type="resource", resource=types.TextResourceContents(uri="test://file", mime_type="text/plain", text="A file.")
)
CONTENT: dict[str, list[types.ContentBlock]] = {
    "test_simple_text": [TEXT],
    "test_image_content": [IMAGE],
    "test_audio_content": [AUDIO],
    "test_embedded_resource": [FILE],
    "test_multiple_content_types": [TEXT, IMAGE, FILE],
    "test_error_handling": [TEXT],
    "test_tool_with_progress": [TEXT],
    "json_schema_2020_12_tool": [TEXT],
}
SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"type": "object", "properties": {"city": {"type": "string"}}}},
    "properties": {"address": {"$ref": "#/$defs/address"}},
    "additionalProperties": False,
}


async def list_tools(_: ServerRequestContext[Any], __: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    tools = [types.Tool(name=name, description=name, input_schema=SCHEMA) for name in CONTENT]
    return types.ListToolsResult(tools=[*tools, types.Tool(name="test_elicitation", input_schema={"type": "object"})])


async def call_tool(context: ServerRequestContext[Any], call: types.CallToolRequestParams) -> types.CallToolResult:
    if call.name == "test_elicitation":
        form = {"type": "object", "properties": {"username": {"type": "string"}, "email": {"type": "string"}}}
        answer = await context.session.elicit_form("Who are you?", form)
        return types.CallToolResult(content=[types.TextContent(type="text", text=f"{answer.action}: {answer.content}")])
    if call.name == "test_tool_with_progress":
        # The suite wants three reports, and the gateway makes one a second.
        await anyio.sleep(4.5)
    return types.CallToolResult(content=CONTENT[call.name], is_error=call.name == "test_error_handling")


async def main() -> None:
    server = Server("conformance", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(main)
