// The official conformance suite against `toolcrib serve`, with a real MCP server behind it.
// Its scenarios for logging, sampling, prompts and listed resources are left out: the gateway offers none of those.
import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

import { serve } from "./serve.js";

const scenarios = [
  "server-initialize",
  "ping",
  "tools-list",
  "tools-call-simple-text",
  "tools-call-image",
  "tools-call-audio",
  "tools-call-embedded-resource",
  "tools-call-mixed-content",
  "tools-call-error",
  "tools-call-with-progress",
  "tools-call-elicitation",
  "json-schema-2020-12",
  "server-sse-multiple-streams",
  "dns-rebinding-protection",
];

test("conformance", { timeout: 300_000 }, async (t) => {
  const home = mkdtempSync(join(tmpdir(), "toolcrib-"));
  t.after(() => rmSync(home, { recursive: true }));
  const file = join(home, "tools.yaml");
  const upstream = ["python", join(import.meta.dirname, "conformance_server.py")];
  writeFileSync(file, execFileSync("toolcrib", ["import", "--runner", "upstream", "--", ...upstream]));
  const runner = { apiVersion: "toolcrib.dev/v1alpha1", kind: "ToolRunner", metadata: { name: "upstream" } };
  writeFileSync(join(home, "runner.json"), JSON.stringify({ ...runner, spec: { image: "python", mcpServer: { command: upstream } } }));
  const url = await serve(t, ["serve", "-f", home, "--context-window", "200000"]);

  // Some scenarios pass on any text, that of a failure to reach the server included.
  const reply = await fetch(new URL("/v1/call", url), { method: "POST", body: '{"name": "test_simple_text"}' });
  assert.match(await reply.text(), /"text":"Some text."/);

  for (const scenario of scenarios) {
    await t.test(scenario, async () => {
      const { stdout } = await promisify(execFile)("conformance", ["server", "--url", url.href, "--scenario", scenario], { cwd: home });
      assert.match(stdout, /Passed: [1-9]\d*\/\d+, 0 failed, 0 warnings/);
    });
  }
});
