"""An agent on Anthropic's client. Claude searches for tools, and the API loads them without voiding its prompt cache.

Usage: python deferred_anthropic.py MODEL TASK
"""

import json
import os
import sys

import httpx
from anthropic import Anthropic
from anthropic.types import MessageParam, ToolResultBlockParam

MAX_TURNS = 20


def main(model: str, task: str) -> str:
    gateway = httpx.Client(base_url=os.environ["TOOLCRIB_URL"], params={"model": model}, timeout=None, trust_env=False)
    client = Anthropic()
    messages: list[MessageParam] = [{"role": "user", "content": task}]
    # The conversation refers to these tools, so each request must declare them, even if a revision removes one.
    discovered: list[str] = []

    for _ in range(MAX_TURNS):
        deferred = {"transport": "deferred", "discovered": discovered}
        selection = gateway.post("/v1/select", json=deferred).raise_for_status().json()
        answer = client.messages.create(
            model=model, max_tokens=4096, messages=messages, tools=selection["tools"], cache_control={"type": "ephemeral"}
        )
        calls = [block for block in answer.content if block.type == "tool_use"]
        if not calls:
            return "".join(block.text for block in answer.content if block.type == "text")
        messages.append({"role": "assistant", "content": [json.loads(block.to_json()) for block in answer.content]})
        results: list[ToolResultBlockParam] = []
        for call in calls:
            if call.name == "discover_tools":
                search = {key: str(call.input.get(key) or "") for key in ("query", "group")}
                found = gateway.post("/v1/discover", json={**search, **deferred, "callId": call.id}).raise_for_status().json()
                discovered += found["names"]
                results.append(found["providerResult"])
            else:
                reply = gateway.post("/v1/call", json={"name": call.name, "arguments": call.input, "active": selection["names"]}).json()
                text = reply["error"]["message"] if "error" in reply else reply["text"]
                results.append({"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": reply.get("isError", True)})
        messages.append({"role": "user", "content": results})
    sys.exit(f"No answer after {MAX_TURNS} turns.")


if __name__ == "__main__":
    print(main(sys.argv[1], sys.argv[2]))
