// Notion's own MCP server, against a mock of its API. Its schemas have a default
// that deletes a block, and every tool repeats all of the API's definitions.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { promisify } from "node:util";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

import { serve } from "./serve.js";

const id = "11111111-2222-3333-4444-555555555555";
const calls = [
  { name: "API-update-a-block", arguments: { block_id: id, type: { paragraph: { rich_text: [{ text: { content: 'Café "open"' } }] } } } },
  { name: "API-patch-page", arguments: { page_id: id, properties: { Due: { date: null }, Points: { number: "5" } } } },
  { name: "API-post-search", arguments: { query: "" } },
  { name: "API-get-block-children", arguments: { block_id: id } },
];

test("Notion's server", { timeout: 300_000 }, async (t) => {
  const requests: object[] = [];
  const api = createServer(async (request, response) => {
    requests.push({ method: request.method, url: request.url, headers: request.headers, body: await text(request) });
    response.setHeader("Content-Type", "application/json").end("{}");
  });
  await once(api.listen(0, "127.0.0.1"), "listening");
  t.after(() => api.close());
  const env = { BASE_URL: `http://127.0.0.1:${(api.address() as AddressInfo).port}`, NOTION_TOKEN: "mock" };
  const script = join(import.meta.dirname, "node_modules/@notionhq/notion-mcp-server/bin/cli.mjs");
  const command = [process.execPath, script];

  const home = mkdtempSync(join(tmpdir(), "toolcrib-"));
  t.after(() => rmSync(home, { recursive: true }));
  const toolcrib = async (...args: string[]) => (await promisify(execFile)("toolcrib", args, { env: { ...process.env, ...env } })).stdout;
  writeFileSync(join(home, "tools.yaml"), await toolcrib("import", "--strict", "--runner", "notion", "--", ...command));
  const spec = { image: "node", mcpServer: { command }, env: Object.entries(env).map(([name, value]) => ({ name, value })) };
  writeFileSync(join(home, "runner.json"), JSON.stringify({ apiVersion: "toolcrib.dev/v1alpha1", kind: "ToolRunner", metadata: { name: "notion" }, spec }));

  const direct = new Client({ name: "test", version: "1" });
  await direct.connect(new StdioClientTransport({ command: process.execPath, args: [script], env, stderr: "ignore" }));
  t.after(() => direct.close());
  const served = new Client({ name: "test", version: "1" });
  await served.connect(new StreamableHTTPClientTransport(await serve(t, ["serve", "-f", home, "--context-window", "200000"])));
  t.after(() => served.close());

  for (const call of calls) {
    await t.test(`${call.name} sends the same request`, async () => {
      requests.length = 0;
      await direct.callTool(call);
      const result = await served.callTool(call);
      assert.ok(!result.isError, JSON.stringify(result));
      await toolcrib("call", "-f", home, call.name, JSON.stringify(call.arguments));
      assert.deepEqual(requests, [requests[0], requests[0], requests[0]]);
    });
  }

  await t.test("its tools cost about 8,000 tokens for Claude", async () => {
    const view = JSON.parse(await toolcrib("explain", "-f", home, "--model", "claude-sonnet-4-5", "-o", "json"));
    const full = (view.tools as { name: string; level: string }[]).filter((tool) => tool.level === "Full" && tool.name !== "read_result");
    assert.equal(full.length, (await direct.listTools()).tools.length);
    assert.ok(view.tokens < 8200, `${view.tokens} tokens`);
  });
});
