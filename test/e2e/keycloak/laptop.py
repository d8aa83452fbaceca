"""Two people's laptops. Each is the official MCP client, which is given the shared gateway's URL and nothing else."""

import html
import json
import re
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
import httpx2
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.types import CallToolResult, TextContent


async def log_in(url: str, user: str) -> None:
    """Play the person at the browser, who fills in Keycloak's form."""
    async with httpx2.AsyncClient(follow_redirects=True, timeout=120) as browser:
        page = await browser.get(url)
        form = re.search(r'<form[^>]* action="([^"]+)"', page.text)
        assert form, f"{page.url}: {page.text[-2000:]}"
        page = await browser.post(html.unescape(form[1]), data={"username": user, "password": "for-this-test"})
        assert page.url.scheme == "http", f"{page.url}: {page.text[-2000:]}"


@asynccontextmanager
async def laptop(user: str, mode: str) -> AsyncIterator[Client]:
    async with anyio.create_task_group() as browser:

        async def open_url(url: str) -> None:
            browser.start_soon(log_in, url, user)

        async with Client(sys.argv[1], auth=BrowserAuth("laptop", open_url=open_url), mode=mode) as client:
            yield client


def text_of(result: CallToolResult) -> str:
    return "".join(block.text for block in result.content if isinstance(block, TextContent))


async def call(client: Client, tool: str, **arguments: str) -> str:
    return text_of(await client.call_tool(tool, arguments))


async def turns(people: dict[str, Client], first: int, last: int) -> None:
    """Each user's file and count upstream grow by their own calls alone, though both name the same session."""
    for turn in range(first, last + 1):
        for user, client in people.items():
            note = await call(client, "shell", command="echo $TOOLCRIB_USER >>note; cat note")
            assert note == f"{user}\n" * turn, note
            upstream = json.loads(await call(client, "count"))
            assert (upstream["count"], upstream["token"]["preferred_username"]) == (turn, user), upstream


async def exchanged_token(user: str, client: Client) -> str:
    """Return the ID of the token that the API gets, which is the user's, for that API alone, and issued to the runner."""
    claims = json.loads(await call(client, "me"))
    assert (claims["preferred_username"], claims["aud"], claims["azp"]) == (user, "tracker", "toolcrib"), claims
    return str(claims["jti"])


async def main() -> None:
    async with laptop("ada", "auto") as ada, laptop("bob", "legacy") as bob:
        people = {"ada": ada, "bob": bob}
        assert "shell" in [tool.name for tool in (await ada.list_tools()).tools]
        await turns(people, 1, 5)
        print("midway", flush=True)
        await anyio.to_thread.run_sync(sys.stdin.readline)
        # A request that reaches a replica as it dies is lost, as with any server.
        await anyio.sleep(5)
        await turns(people, 6, 10)

        assert await call(ada, "deploy") == "deployed\n"
        assert "sre-only" in await call(bob, "deploy")

        long = await ada.call_tool("shell", {"command": "seq 100000"})
        assert long.meta
        result = long.meta["toolcrib.dev/result"]
        assert "77777" in await call(ada, "read_result", id=result, pattern="^77777$")
        assert (await bob.call_tool("read_result", {"id": result})).is_error

        # An exchanged token lasts 30 seconds, and is renewed in its last 10.
        tokens = {user: await exchanged_token(user, client) for user, client in people.items()}
        assert tokens == {user: await exchanged_token(user, client) for user, client in people.items()}
        await anyio.sleep(21)
        assert await exchanged_token("ada", ada) != tokens["ada"]


anyio.run(main)
