"""An agent on the OpenAI Agents SDK, whose MCP client needs only the gateway's address.

Usage: python mcp_framework.py MODEL TASK
"""

import asyncio
import os
import sys

from agents import Agent, OpenAIChatCompletionsModel, Runner, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp
from openai import AsyncOpenAI


async def main(model: str, task: str) -> str:
    # The SDK would send traces to OpenAI, whoever serves the model.
    set_tracing_disabled(True)
    # The runner ends a call that takes too long; the SDK's default would give up after 5 seconds.
    gateway = MCPServerStreamableHttp({"url": os.environ["TOOLCRIB_URL"] + "/mcp"}, client_session_timeout_seconds=None)
    async with gateway:
        agent = Agent(name="coder", model=OpenAIChatCompletionsModel(model, AsyncOpenAI()), mcp_servers=[gateway])
        return str((await Runner.run(agent, task)).final_output)


if __name__ == "__main__":
    print(asyncio.run(main(sys.argv[1], sys.argv[2])))
