"""An agent that asks the gateway, before each turn, for the tools that suit its task.

Usage: python per_turn.py MODEL TASK
"""

import json
import os
import sys

import httpx
from openai import OpenAI
from openai.types.chat import ChatCompletionMessageParam

MAX_TURNS = 20


def main(model: str, task: str) -> str:
    gateway = httpx.Client(base_url=os.environ["TOOLCRIB_URL"], timeout=None, trust_env=False)
    client = OpenAI()
    messages: list[ChatCompletionMessageParam] = [{"role": "user", "content": task}]
    query = task
    active: list[str] = []

    for _ in range(MAX_TURNS):
        request = {"query": query, "limit": 3, "active": active, "mode": "add"}
        selection = gateway.post("/v1/select", json=request).raise_for_status().json()
        active = selection["names"]
        answer = client.chat.completions.create(model=model, messages=messages, tools=selection["tools"]).choices[0].message
        calls = [call for call in answer.tool_calls or [] if call.type == "function"]
        if not calls:
            return answer.content or ""
        messages.append(json.loads(answer.to_json()))
        for call in calls:
            # With active, the gateway refuses a tool that the model was not offered.
            reply = gateway.post("/v1/call", json={**call.function.to_dict(), "active": active}).json()
            text = reply["error"]["message"] if "error" in reply else reply["text"]
            messages.append({"role": "tool", "tool_call_id": call.id, "content": text})
            if call.function.name == "discover_tools" and reply.get("status") == "ok":
                # What the model looked for joins its tools in the next turn.
                query = json.loads(call.function.arguments).get("query", query)
    sys.exit(f"No answer after {MAX_TURNS} turns.")


if __name__ == "__main__":
    print(main(sys.argv[1], sys.argv[2]))
