
new ToolTable().show(JSON.parse(byId("data").textContent ?? ""));
