// Draws the table of levels. Tool text reaches the page only as text nodes.

/**
 * @typedef {{level: string, tokens: number, reason: number}} Cell
 * @typedef {{full: number, compact: number, stub: number}} Cost
 * @typedef {{name: string, group: string, priority: string, description: string, cost: Cost, sessions: number, cells: Cell[]}} Tool
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {{tools: Tool[], reasons: string[]}} */
const { tools, reasons } = JSON.parse(byId("data").textContent ?? "");
const search = /** @type {HTMLInputElement} */ (byId("search"));
const level = /** @type {HTMLSelectElement} */ (byId("level"));
const order = /** @type {HTMLSelectElement} */ (byId("order"));
const table = /** @type {HTMLTableElement} */ (byId("tools"));
const more = byId("more");
const models = Array.from(table.querySelectorAll(".model"), (heading) => heading.textContent ?? "");
const hasUsage = table.querySelector("#sessions") !== null;

// Drawing only so many rows at a time keeps typing quick in any catalogue.
const pageSize = 100;
const searchable = tools.map((tool) => ({
  tool,
  name: tool.name.toLowerCase(),
  text: `${tool.name} ${tool.group} ${tool.priority} ${tool.description}`.toLowerCase(),
}));

/** @type {Record<string, (tool: Tool) => number>} */
const weights = { name: () => 0, cost: (tool) => tool.cost.full, use: (tool) => tool.sessions };

/** @type {Tool[]} */
let waiting = [];

const number = new Intl.NumberFormat("en").format;

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

/** @param {Tool} tool */
function detailRow(tool) {
  const { full, compact, stub } = tool.cost;
  const why = tool.cells.flatMap((cell, i) => [element("dt", "", models[i]), element("dd", "", reasons[cell.reason])]);
  const costs = `${number(full)} at Full, ${number(compact)} at Compact, ${number(stub)} at Stub`;
  const cell = element("td", "", element("p", "", tool.description.trim()), element("dl", "", element("dt", "", "Tokens"), element("dd", "", costs), ...why));
  cell.setAttribute("colspan", String(table.rows[0].cells.length));
  return element("tr", "detail", cell);
}

/** @param {Cell} cell */
function levelCell(cell) {
  return element("td", "", element("span", `pill ${cell.level}`, cell.level), element("span", "note", cell.tokens ? number(cell.tokens) : ""));
}

/** @param {Tool} tool */
function toolRow(tool) {
  const button = element("button", "name", tool.name);
  const heading = element("th", "", button, element("p", "note", [tool.priority, tool.group].filter(Boolean).join(" · ")));
  heading.setAttribute("scope", "row");
  const use = hasUsage ? [element("td", "count", number(tool.sessions))] : [];
  const row = element("tr", "", heading, ...use, ...tool.cells.map(levelCell));
  button.title = tool.name;
  button.ariaExpanded = "false";
  button.addEventListener("click", () => {
    const open = button.ariaExpanded === "true";
    button.ariaExpanded = String(!open);
    if (open) {
      row.nextElementSibling?.remove();
    } else {
      row.after(detailRow(tool));
    }
  });
  return row;
}

/** @returns {HTMLElement[]} the rows that it added */
function drawMore() {
  const rows = waiting.splice(0, pageSize).map(toolRow);
  table.tBodies[0].append(...rows);
  more.hidden = waiting.length === 0;
  more.textContent = `Show more (${number(waiting.length)} left)`;
  return rows;
}

function redraw() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const weight = weights[order.value];
  waiting = searchable
    .filter(({ tool, text }) => words.every((word) => text.includes(word)) && (!level.value || tool.cells.some((cell) => cell.level === level.value)))
    .map(({ tool, name }) => ({ tool, inName: words.filter((word) => name.includes(word)).length }))
    .sort((a, b) => weight(b.tool) - weight(a.tool) || b.inName - a.inName)
    .map(({ tool }) => tool);
  byId("found").textContent = `${number(waiting.length)} of ${number(tools.length)} tools`;
  table.tBodies[0].replaceChildren();
  drawMore();
}

for (const control of [search, level, order]) {
  control.addEventListener("input", redraw);
}
more.addEventListener("click", () => drawMore()[0].querySelector("button")?.focus());
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});
redraw();
