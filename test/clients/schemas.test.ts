// Schemas that are valid, but that Ajv, the TypeScript clients' validator, refuses or reads in its own way.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import * as v2 from "@modelcontextprotocol/client";
import { Client as V1Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as V1HTTP } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";

import { serve } from "./serve.js";

// Each is the schema of one property, and a value that it allows.
const cases: Record<string, [object, unknown]> = {
  needless_escape: [{ pattern: "^\\d{3}\\-\\d{4}$" }, "555-1234"],
  class_range: [{ pattern: "^[\\w-.]+$" }, "a-b.c"],
  lone_brace: [{ pattern: "^{a}$" }, "{a}"],
  python_group: [{ pattern: "(?i)^(?P<x>a)$" }, "A"],
  python_letters: [{ pattern: "^\\w+$" }, "café"],
  pattern_keys: [{ patternProperties: { "^x\\-": {} }, additionalProperties: false }, { "x-a": 1 }],
  negated: [{ not: { $ref: "#/properties/v/$defs/p" }, $defs: { p: { pattern: "^a\\-$" } } }, "b"],
  under_removed: [{ $ref: "#/properties/v/propertyNames", propertyNames: { pattern: "^a\\-$" } }, "a-"],
  one_format: [{ oneOf: [{ format: "date", pattern: "\\-" }, { pattern: "\\:" }] }, "2020-01-01"],
  no_zone: [{ type: "string", format: "date-time" }, "2020-01-01T10:00:00"],
  format_bound: [{ type: "string", formatMinimum: "2020-01-01" }, "2021-01-01"],
  cents: [{ multipleOf: 0.01 }, 0.07],
  tuple: [{ prefixItems: [{ type: "string" }], items: false }, ["a"]],
  old_tuple: [{ items: [{ type: "string" }], additionalItems: { type: "integer" } }, ["a", 1]],
  may_contain: [{ contains: { const: 1 }, minContains: 0 }, [2]],
  old_id: [{ id: "thing" }, 1],
  shared_id: [{ $id: "https://example.com/thing", type: "integer" }, 1],
  same_id: [{ $id: "https://example.com/thing", type: "string" }, "a"],
  nullable: [{ nullable: true, enum: [1] }, 1],
  asynchronous: [{ $async: true, type: "integer" }, 1],
  empty_enum: [{ anyOf: [{ enum: [] }, {}] }, 1],
  inherited: [{ properties: { constructor: { type: "string" } } }, {}],
  wide: [{ anyOf: Array.from({ length: 5000 }, (_, i) => ({ const: i })) }, 1],
  widest_kept: [{ oneOf: Array.from({ length: 500 }, (_, i) => ({ const: i })) }, 1],
};

test("no listed schema makes a client fail", { timeout: 120_000 }, async (t) => {
  const home = mkdtempSync(join(tmpdir(), "toolcrib-"));
  t.after(() => rmSync(home, { recursive: true }));
  for (const [name, [property, value]] of Object.entries(cases)) {
    const schema = JSON.stringify({ type: "object", properties: { v: property } });
    const run = { runner: "main", command: ["echo", JSON.stringify({ v: value })] };
    const spec = { name, description: "Give a value.", inputSchemaJSON: schema, outputSchemaJSON: schema, run };
    const metadata = { name: name.replaceAll("_", "-") };
    writeFileSync(join(home, `${name}.json`), JSON.stringify({ apiVersion: "toolcrib.dev/v1alpha1", kind: "Tool", metadata, spec }));
  }
  const url = await serve(t, ["serve", "-f", home, "--context-window", "2000000"]);
  const info = { name: "test", version: "1" };
  const [first, second] = [new V1Client(info), new v2.Client(info, { versionNegotiation: { mode: "auto" } })];
  await first.connect(new V1HTTP(url));
  await second.connect(new v2.StreamableHTTPClientTransport(url));

  for (const client of [first, second]) {
    t.after(() => client.close());
    const { tools } = await client.listTools();
    const ajv = new AjvJsonSchemaValidator();
    for (const [name, [, value]] of Object.entries(cases)) {
      const tool = tools.find((tool) => tool.name === name);
      assert.ok(tool?.outputSchema, `${name} is listed with its output schema`);
      assert.doesNotThrow(() => ajv.getValidator(tool.inputSchema as object), name);
      assert.deepEqual((await client.callTool({ name, arguments: {} })).structuredContent, { v: value }, name);
    }
  }
});
