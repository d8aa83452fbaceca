import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";

/** Runs `toolcrib serve` until the test ends, and returns its MCP endpoint. */
export async function serve(t: TestContext, args: string[]): Promise<URL> {
  const server = spawn("toolcrib", [...args, "--listen", "127.0.0.1:0"], { stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(server, "exit");
  t.after(async () => {
    server.kill();
    await exited;
  });
  let said = "";
  for await (const line of createInterface(server.stderr)) {
    if (line.includes('"listening"')) {
      server.stderr.resume();
      return new URL((JSON.parse(line) as { mcp: string }).mcp);
    }
    said += line + "\n";
  }
  throw new Error(`toolcrib serve ended: ${said}`);
}
