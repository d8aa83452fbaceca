"""An agent that sends the mounted tools.json, and posts each tool call to the gateway.

Usage: python mounted_file.py TASK
"""

import json
import os
import sys
from pathlib import Path

import httpx
from openai import OpenAI
from openai.types.chat import ChatCompletionMessageParam

MAX_TURNS = 20


def main(task: str) -> str:
    snapshot = Path(os.environ["TOOLCRIB_SNAPSHOT"])
    model = json.loads((snapshot / "manifest.json").read_bytes())["model"]
    # The runner ends a call that takes too long, so the agent needs no timeout of its own.
    gateway = httpx.Client(base_url=os.environ["TOOLCRIB_URL"], timeout=None, trust_env=False)
    client = OpenAI()
    messages: list[ChatCompletionMessageParam] = [{"role": "user", "content": task}]

    for _ in range(MAX_TURNS):
        # Read for each turn, so that a new revision needs no restart.
        tools = json.loads((snapshot / "tools.json").read_bytes())
        answer = client.chat.completions.create(model=model, messages=messages, tools=tools).choices[0].message
        calls = [call for call in answer.tool_calls or [] if call.type == "function"]
        if not calls:
            return answer.content or ""
        messages.append(json.loads(answer.to_json()))
        for call in calls:
            reply = gateway.post("/v1/call", json=call.function.to_dict()).json()
            text = reply["error"]["message"] if "error" in reply else reply["text"]
            messages.append({"role": "tool", "tool_call_id": call.id, "content": text})
    sys.exit(f"No answer after {MAX_TURNS} turns.")


if __name__ == "__main__":
    print(main(sys.argv[1]))
