// The official TypeScript clients against `toolcrib serve`: version 1, which
// speaks the legacy revisions, and version 2 in the newest.
import assert from "node:assert/strict";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import * as v2 from "@modelcontextprotocol/client";
import * as v2stdio from "@modelcontextprotocol/client/stdio";
import { Client as V1Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as V1Stdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as V1HTTP } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

import { serve } from "./serve.js";

type Options = { signal?: AbortSignal; onprogress?: () => void };
type Result = { content: { text: string }[]; isError?: boolean; structuredContent?: unknown };
type Session = {
  names(): Promise<string[]>;
  call(name: string, args: Record<string, unknown>, options?: Options): Promise<Result>;
};
type Server = URL | { command: string; args: string[]; stderr: "ignore" };
type Connect = (t: TestContext, server: Server, onChanged: () => void) => Promise<Session>;

const info = { name: "test", version: "1" };

const clients: Record<string, Connect> = {
  async v1(t, server, onChanged) {
    const client = new V1Client(info, { listChanged: { tools: { onChanged } } });
    await client.connect(server instanceof URL ? new V1HTTP(server) : new V1Stdio(server));
    t.after(() => client.close());
    return {
      names: async () => (await client.listTools()).tools.map((tool) => tool.name),
      call: (name, args, options) => client.callTool({ name, arguments: args }, undefined, options) as Promise<Result>,
    };
  },
  async v2(t, server, onChanged) {
    const client = new v2.Client(info, { versionNegotiation: { mode: "auto" }, listChanged: { tools: { onChanged } } });
    await client.connect(server instanceof URL ? new v2.StreamableHTTPClientTransport(server) : new v2stdio.StdioClientTransport(server));
    t.after(() => client.close());
    assert.equal(client.getNegotiatedProtocolVersion(), "2026-07-28");
    return {
      names: async () => (await client.listTools()).tools.map((tool) => tool.name),
      call: (name, args, options) => client.callTool({ name, arguments: args }, options) as Promise<Result>,
    };
  },
};

async function until(t: TestContext, holds: () => boolean): Promise<void> {
  while (!holds()) await sleep(20, undefined, { signal: t.signal });
}

for (const [version, connect] of Object.entries(clients)) {
  for (const transport of ["http", "stdio"]) {
    test(`${version} over ${transport}`, { timeout: 60_000 }, async (t) => {
      const home = mkdtempSync(join(tmpdir(), "toolcrib-"));
      t.after(() => rmSync(home, { recursive: true }));
      const file = join(home, "tools.yaml");
      const work = join(home, "work");
      copyFileSync(join(import.meta.dirname, "tools.yaml"), file);
      mkdirSync(work);
      const args = ["serve", "-f", file, "--workspace", work, "--context-window", "128000"];
      let changes = 0;
      const server: Server = transport === "http" ? await serve(t, args) : { command: "toolcrib", args: [...args, "--stdio"], stderr: "ignore" };
      const session = await connect(t, server, () => changes++);

      await t.test("lists, discovers and calls", async () => {
        assert.deepEqual(await session.names(), ["shell", "weather", "discover_tools", "call_tool", "call_read_only_tool", "read_result"]);
        assert.match((await session.call("discover_tools", { query: "say hello" })).content[0].text, /"greet"/);
        assert.equal((await session.call("call_tool", { name: "greet", arguments: { who: "世界" } })).content[0].text, "Hello, 世界\n");
        const exited = await session.call("shell", { command: "exit 3" });
        assert.match(exited.content[0].text, /exit code 3/);
        assert.ok(!exited.isError);
        await assert.rejects(session.call("absent", {}), /no tool/);
      });

      await t.test("accepts results of a tool with an output schema", async () => {
        assert.deepEqual((await session.call("weather", { report: '{"sky": "clear"}' })).structuredContent, { sky: "clear" });
        const large = await session.call("weather", { report: JSON.stringify({ sky: "1 2 3 ".repeat(5000) }) });
        assert.match(JSON.stringify(large.structuredContent), /bytes omitted/);
        const many = await session.call("weather", { report: JSON.stringify({ sky: "grey", hours: Array(15000).fill(1) }) });
        assert.match(JSON.stringify(many.structuredContent), /"sky":"grey".*"_truncated"/);
        assert.ok(!many.isError);
        const wrong = await session.call("weather", { report: '{"sky": 7}' });
        assert.match(wrong.content[0].text, /not what the tool declares/);
        assert.ok(!wrong.isError);
      });

      await t.test("reports progress and cancels", async () => {
        const call = new AbortController();
        const command = "trap 'touch ended; exit' TERM; touch started; sleep 60 & wait";
        const onprogress = () => existsSync(join(work, "started")) && call.abort();
        await assert.rejects(session.call("shell", { command }, { signal: call.signal, onprogress }));
        await until(t, () => existsSync(join(work, "ended")));
      });

      await t.test("hears of an edit", async () => {
        assert.equal(changes, 0);
        writeFileSync(file, readFileSync(file, "utf8").replace("[shell, weather]", "[greet]"));
        await until(t, () => changes > 0);
        assert.equal((await session.names())[0], "greet");
      });
    });
  }
}
