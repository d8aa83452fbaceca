"""An agent on OpenAI's Responses API. The model searches for tools, which are added at the end of the conversation.

Usage: python deferred_openai.py MODEL TASK
"""

import json
import os
import sys

import httpx
from openai import OpenAI
from openai.types.responses import ResponseInputParam

MAX_TURNS = 20


def main(model: str, task: str) -> str:
    gateway = httpx.Client(base_url=os.environ["TOOLCRIB_URL"], params={"model": model}, timeout=None, trust_env=False)
    client = OpenAI()
    items: ResponseInputParam = [{"role": "user", "content": task}]
    discovered: list[str] = []

    for _ in range(MAX_TURNS):
        deferred = {"transport": "deferred", "discovered": discovered}
        selection = gateway.post("/v1/select", json=deferred).raise_for_status().json()
        answer = client.responses.create(model=model, input=items, tools=selection["tools"])
        if not any(item.type in ("tool_search_call", "function_call") for item in answer.output):
            return answer.output_text
        items += [json.loads(item.to_json()) for item in answer.output]
        for call in answer.output:
            if call.type == "tool_search_call":
                arguments = call.arguments if isinstance(call.arguments, dict) else {}
                search = {key: str(arguments.get(key) or "") for key in ("query", "group")}
                found = gateway.post("/v1/discover", json={**search, **deferred, "callId": call.call_id}).raise_for_status().json()
                discovered += found["names"]
                items.append(found["providerResult"])
            elif call.type == "function_call":
                reply = gateway.post("/v1/call", json={"name": call.name, "arguments": call.arguments, "active": selection["names"]}).json()
                text = reply["error"]["message"] if "error" in reply else reply["text"]
                items.append({"type": "function_call_output", "call_id": call.call_id, "output": text})
    sys.exit(f"No answer after {MAX_TURNS} turns.")


if __name__ == "__main__":
    print(main(sys.argv[1], sys.argv[2]))
