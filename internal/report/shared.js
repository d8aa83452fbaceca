// The report and the live page share this: updating a page in place, and the table of tools.
// Tool text reaches the table only as text nodes.

/**
 * @typedef {{level: string, tokens: number, reason: number}} Cell
 * @typedef {{full: number, compact: number, stub: number}} Cost
 * @typedef {{name: string, group: string, priority: string, description: string, cost: Cost, sessions: number, cells: Cell[]}} Tool
 * @typedef {{tools: Tool[], reasons: string[]}} Levels
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
const valueOf = (id) => /** @type {HTMLInputElement} */ (byId(id)).value;

const number = new Intl.NumberFormat("en").format;

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {...(Node | string)} children
 */
function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

/**
 * Makes parent's children like the wanted nodes. It keeps each node that has the same tag, id and data-key, and
 * with that its focus, typed text and scroll position. An element with data-own is left as it is.
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function morph(parent, wanted) {
  /** @param {Node} node */
  const keyOf = (node) => (node instanceof HTMLElement ? `${node.tagName} ${node.id} ${node.dataset.key}` : node.nodeName);
  const unused = Map.groupBy(parent.childNodes, keyOf);
  const nodes = wanted.map((node) => {
    const kept = unused.get(keyOf(node))?.shift();
    return kept ? morphNode(kept, node) : node;
  });
  for (const node of [...unused.values()].flat()) {
    node.remove();
  }
  let next = parent.firstChild;
  for (const node of nodes) {
    // An element loses its state if it is moved, so the nodes before it are moved instead.
    const isAhead = node instanceof Element && node.parentNode === parent && next && next.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING;
    if (node === next || isAhead) {
      next = node.nextSibling;
    } else {
      parent.insertBefore(node, next);
    }
  }
}

/**
 * @param {Node} kept
 * @param {Node} wanted
 */
function morphNode(kept, wanted) {
  if (kept.isEqualNode(wanted)) {
    return kept;
  }
  if (!(kept instanceof Element && wanted instanceof Element)) {
    kept.nodeValue = wanted.nodeValue;
  } else if (!kept.hasAttribute("data-own")) {
    for (const name of new Set([...kept.getAttributeNames(), ...wanted.getAttributeNames()])) {
      const value = wanted.getAttribute(name);
      // The reader decides what is open.
      if (name === "open" || value === kept.getAttribute(name)) {
        continue;
      }
      if (value === null) {
        kept.removeAttribute(name);
      } else {
        kept.setAttribute(name, value);
      }
    }
    morph(kept, [...wanted.childNodes]);
  }
  return kept;
}

// Drawing only so many rows at a time keeps typing quick in any catalogue.
const pageSize = 100;

/** @type {Record<string, (tool: Tool) => number>} */
const weights = { name: () => 0, cost: (tool) => tool.cost.full, use: (tool) => tool.sessions };

/** Draws the rows of the section #levels. */
class ToolTable {
  /** @type {{tool: Tool, name: string, text: string}[]} */
  #searchable = [];
  /** @type {string[]} */
  #reasons = [];
  /** @type {Set<string>} */
  #expanded = new Set();
  #rows = pageSize;
  #open;

  /** @param {(name: string) => void} [open] opens a tool elsewhere. Without it, a tool expands in the table. */
  constructor(open) {
    this.#open = open;
    document.addEventListener("input", ({ target }) => {
      if (target instanceof Element && target.closest("#levels")) {
        this.#rows = pageSize;
        this.#draw();
      }
    });
    document.addEventListener("click", ({ target }) => {
      const button = target instanceof Element && target.closest("#levels button");
      if (button) {
        this.#press(button);
      }
    });
  }

  /** @param {Levels} levels */
  show({ tools, reasons }) {
    this.#reasons = reasons;
    this.#searchable = tools.map((tool) => ({
      tool,
      name: tool.name.toLowerCase(),
      text: `${tool.name} ${tool.group} ${tool.priority} ${tool.description}`.toLowerCase(),
    }));
    this.#draw();
  }

  /** @param {Element} button */
  #press(button) {
    const name = button.textContent ?? "";
    if (button.id === "more") {
      this.#rows += pageSize;
      this.#draw();
      byId("tools").querySelectorAll("button")[this.#rows - pageSize].focus();
    } else if (this.#open) {
      this.#open(name);
    } else {
      if (!this.#expanded.delete(name)) {
        this.#expanded.add(name);
      }
      this.#draw();
    }
  }

  #matches() {
    const words = valueOf("search").toLowerCase().split(/\s+/).filter(Boolean);
    const level = valueOf("level");
    const weight = weights[valueOf("order")];
    return this.#searchable
      .filter(({ tool, text }) => words.every((word) => text.includes(word)) && (!level || tool.cells.some((cell) => cell.level === level)))
      .map(({ tool, name }) => ({ tool, inName: words.filter((word) => name.includes(word)).length }))
      .sort((a, b) => weight(b.tool) - weight(a.tool) || b.inName - a.inName)
      .map(({ tool }) => tool);
  }

  #draw() {
    const table = /** @type {HTMLTableElement} */ (byId("tools"));
    const matches = this.#matches();
    const rows = matches.slice(0, this.#rows).flatMap((tool) => (this.#expanded.has(tool.name) ? [this.#row(tool), this.#detail(tool, table)] : this.#row(tool)));
    if (matches.length === 0) {
      const advice = this.#searchable.length ? "No tool matches. Try fewer words, or any level." : "The policy selects no tools. Give a Tool the labels of its selector.";
      rows.push(element("tr", {}, element("td", { class: "note", colspan: String(table.rows[0].cells.length) }, advice)));
    }
    morph(table.tBodies[0], rows);
    byId("found").textContent = `${number(matches.length)} of ${number(this.#searchable.length)} tools`;
    byId("more").hidden = matches.length <= this.#rows;
    byId("more").textContent = `Show more (${number(matches.length - this.#rows)} left)`;
  }

  /** @param {Tool} tool */
  #row(tool) {
    const button = element("button", { class: "name", title: tool.name }, tool.name);
    if (this.#open) {
      button.ariaHasPopup = "dialog";
    } else {
      button.ariaExpanded = String(this.#expanded.has(tool.name));
    }
    const heading = element("th", { scope: "row" }, button, element("p", { class: "note" }, [tool.priority, tool.group].filter(Boolean).join(" · ")));
    const use = byId("sessions") ? [element("td", { class: "count" }, number(tool.sessions))] : [];
    const cells = tool.cells.map(({ level, tokens }) =>
      element("td", {}, element("span", { class: `pill ${level}` }, level), element("span", { class: "note" }, tokens ? number(tokens) : "")),
    );
    return element("tr", { "data-key": tool.name }, heading, ...use, ...cells);
  }

  /**
   * @param {Tool} tool
   * @param {HTMLTableElement} table
   */
  #detail(tool, table) {
    const { full, compact, stub } = tool.cost;
    const models = Array.from(table.querySelectorAll(".model"), (heading) => heading.textContent ?? "");
    const why = tool.cells.flatMap((cell, i) => [element("dt", {}, models[i]), element("dd", {}, this.#reasons[cell.reason])]);
    const costs = `${number(full)} at Full, ${number(compact)} at Compact, ${number(stub)} at Stub`;
    const facts = element("dl", {}, element("dt", {}, "Tokens"), element("dd", {}, costs), ...why);
    const cell = element("td", { colspan: String(table.rows[0].cells.length) }, element("p", {}, tool.description.trim()), facts);
    return element("tr", { class: "detail", "data-key": `${tool.name} detail` }, cell);
  }
}

document.addEventListener("keydown", (event) => {
  const search = document.querySelector('[aria-keyshortcuts="/"]');
  if (event.key === "/" && search instanceof HTMLInputElement && !(event.target instanceof HTMLInputElement) && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});
