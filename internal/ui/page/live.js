
// Keeps the page up to date, and carries out its buttons. The server escapes all text in the HTML that it sends.

const view = byId("view");
const table = new ToolTable((name) => go("tool", name));

/** Where the reader is. The address's fragment mirrors it. */
let place = new URLSearchParams();
let following = new AbortController();

/**
 * @param {string} path
 * @param {RequestInit} options
 */
const request = (path, options) => fetch(path, { ...options, headers: { Authorization: `Bearer ${sessionStorage.getItem("secret")}` } });

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @param {string} selector */
const all = (selector) => /** @type {HTMLElement[]} */ ([...view.querySelectorAll(selector)]);

function readAddress() {
  place = new URLSearchParams(location.hash.slice(1));
  // Unlike a cookie, this storage belongs to one port and one tab.
  const secret = place.get("secret");
  if (secret) {
    sessionStorage.setItem("secret", secret);
    place.delete("secret");
  }
  restart();
}

/**
 * @param {string} name
 * @param {string} value
 * @param {number} [delay] lets more be typed first.
 */
function go(name, value, delay) {
  place.delete(name);
  if (value) {
    place.set(name, value);
  }
  restart(delay);
}

/**
 * A link names only what it changes, since the reader may have chosen more since it was drawn.
 * @param {HTMLAnchorElement} link
 */
function visit(link) {
  const changes = new URLSearchParams(link.hash.slice(1));
  const kept = [...place].filter(([name]) => !changes.has(name) && (!changes.has("tab") || name === "policy" || name === "model"));
  history.replaceState(null, "", `#${place}`);
  place = new URLSearchParams([...kept, ...changes].filter(([, value]) => value));
  history.pushState(null, "", `#${place}`);
  restart();
}

async function restart(delay = 0) {
  following.abort();
  const { signal } = (following = new AbortController());
  if (delay) {
    await sleep(delay);
  }
  if (!signal.aborted) {
    history.replaceState(null, "", `#${place}`);
    await follow(signal);
  }
}

class Refusal extends Error {}

/** @param {AbortSignal} signal */
async function follow(signal) {
  for (let version = ""; !signal.aborted; ) {
    try {
      version = await update(version, AbortSignal.any([signal, AbortSignal.timeout(20_000)]));
      showOffline("");
      await sleep(document.hidden ? 5000 : 0);
    } catch (error) {
      if (!signal.aborted) {
        showOffline(error instanceof Refusal ? error.message : "The connection to toolcrib ui is lost. The page keeps trying. If you have stopped the command, run it again.");
        version = "";
        await sleep(1000);
      }
    }
  }
}

/**
 * Waits until the page differs from a version, and draws it.
 * @param {string} version
 * @param {AbortSignal} signal
 * @returns {Promise<string>} the version that is drawn now
 */
async function update(version, signal) {
  // A tab in the background wants only its title. It holds no request open, since a browser allows a server only six.
  const { hidden } = document;
  const query = new URLSearchParams(hidden ? "tab=approvals" : `${place}&after=${encodeURIComponent(version)}`);
  for (const card of all(".approval")) {
    query.append("shown", card.dataset.key ?? "");
  }
  const response = await request(`/view?${query}`, { signal });
  const text = await response.text();
  if (!response.ok) {
    throw new Refusal(text);
  }
  if (response.status === 204) {
    return version;
  }
  const { body } = new DOMParser().parseFromString(text, "text/html");
  document.title = body.querySelector("header")?.dataset.title ?? "";
  if (hidden) {
    return "";
  }
  draw(body);
  // From here on the policy is named, so that a new one with an earlier name does not take its place.
  const policy = byId("summary")?.dataset.policy;
  if (policy && !place.has("policy")) {
    place.set("policy", policy);
  }
  await loadTable(signal);
  return response.headers.get("ETag") ?? "";
}

/** @param {string} message is empty while the command answers. */
function showOffline(message) {
  if (byId("offline").textContent !== message) {
    byId("offline").textContent = message;
    byId("offline").hidden = !message;
  }
}

/** @type {WeakMap<Element, string | null>} the version of the data that each table was drawn from */
const drawnTables = new WeakMap();

/** @param {AbortSignal} signal */
async function loadTable(signal) {
  const holder = byId("table");
  if (!holder || drawnTables.get(holder) === holder.dataset.levels) {
    return;
  }
  const response = await request(`/levels?${new URLSearchParams({ policy: byId("summary").dataset.policy ?? "" })}`, { signal });
  if (response.status === 200) {
    table.show(await response.json());
    drawnTables.set(holder, response.headers.get("ETag"));
  }
}

/** @param {HTMLElement} body */
function draw(body) {
  const focused = document.activeElement;
  const around = all("[tabindex]").filter((parent) => parent.contains(focused));
  const reviewed = all("[data-digest]").map(({ dataset }) => dataset);
  const [tab] = all("main");
  const drawer = byId("tool");
  noteMoves(() => {
    morph(view, [...body.childNodes]);
    if (tab && !tab.isConnected) {
      scrollTo(0, 0);
    }
    showTimes();
  });
  for (const control of all("[data-place]")) {
    const isList = control instanceof HTMLSelectElement;
    const value = (isList ? control.querySelector("[selected]")?.getAttribute("value") : place.get(control.dataset.place ?? "")) ?? "";
    const field = /** @type {HTMLInputElement} */ (control);
    if (field.value !== value) {
      field.value = value;
    }
  }
  // When a button goes, the focus goes to what held it, and never to the next button.
  if (focused && (!focused.isConnected || focused.matches(":disabled"))) {
    around.findLast((parent) => parent.isConnected)?.focus({ preventScroll: true });
  }
  if (!drawer) {
    view.querySelector("dialog")?.showModal();
  }
  for (const { dataset } of all("[data-digest]")) {
    if (reviewed.some(({ uid, digest }) => uid === dataset.uid && digest !== dataset.digest)) {
      toast(`${dataset.name} has changed again. Read its changes once more before you accept them.`, true);
    }
  }
}

/** @type {WeakMap<Element, number>} when each button last appeared or moved */
const moved = new WeakMap();

// A click this soon after a move was aimed at what was there before.
const reactionMilliseconds = 700;

/** @param {() => void} change */
function noteMoves(change) {
  /** @param {Element} button */
  const positionOf = (button) => Math.round(button.getBoundingClientRect().top);
  const before = new Map(all("[data-action]").map((button) => [button, positionOf(button)]));
  change();
  for (const button of all("[data-action]")) {
    if (before.get(button) !== positionOf(button)) {
      moved.set(button, performance.now());
    }
  }
}

const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const units = [["day", 86_400], ["hour", 3600], ["minute", 60]];

function showTimes() {
  for (const time of all("time")) {
    const date = new Date(time.getAttribute("datetime") ?? "");
    const seconds = (date.getTime() - Date.now()) / 1000;
    const [unit, size] = units.find(([, size]) => Math.abs(seconds) >= size) ?? ["second", 1];
    const text = relative.format(Math.trunc(seconds / size), unit);
    if (time.textContent !== text) {
      time.textContent = text;
      time.title ||= date.toLocaleString();
    }
  }
}

/**
 * @param {string} message
 * @param {boolean} isProblem keeps it until the reader dismisses it.
 */
function toast(message, isProblem) {
  const close = element("button", { class: "button" }, "Dismiss");
  const note = element("div", { class: isProblem ? "card removed" : "card added" }, element("p", {}, message), close);
  close.addEventListener("click", () => note.remove());
  byId("toast").replaceChildren(note);
  if (!isProblem) {
    setTimeout(() => note.remove(), 5000);
  }
}

/**
 * @param {string} question
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
function ask(question, verb) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
  byId("question").textContent = question;
  byId("yes").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

/** @type {WeakSet<Element>} the buttons whose request is under way */
const busy = new WeakSet();

/**
 * @param {HTMLElement} button
 * @param {MouseEvent} click
 */
async function act(button, click) {
  // A click from the keyboard has no count, and needs no aim.
  if (click.detail > 0 && performance.now() - (moved.get(button) ?? 0) < reactionMilliseconds) {
    toast("The page changed just before your click, so nothing was done. Look again, and then click.", true);
    return;
  }
  // The target is read now, since the page goes on changing behind the question.
  const { action, confirm, name, uid, digest } = button.dataset;
  const body = JSON.stringify({ name, uid, digest, reason: button.parentElement?.querySelector("input")?.value });
  if (busy.has(button) || (confirm && !(await ask(confirm, button.textContent ?? "")))) {
    return;
  }
  busy.add(button);
  try {
    const response = await request(`/${action}`, { method: "POST", body });
    toast(`${response.ok ? "" : "That did not work: "}${await response.text()}`, !response.ok);
  } catch {
    toast("toolcrib ui did not answer, so that may not have been done.", true);
  } finally {
    busy.delete(button);
  }
}

view.addEventListener("click", (click) => {
  const target = /** @type {HTMLElement} */ (click.target);
  const button = target.closest("[data-action]");
  const link = target.closest("a");
  if (button instanceof HTMLElement) {
    act(button, click);
  } else if (link) {
    click.preventDefault();
    visit(link);
  } else if (target.id === "clear") {
    noteMoves(() => all(".approval.decided").forEach((card) => card.remove()));
    restart();
  } else if (target instanceof HTMLDialogElement && click.offsetX < 0) {
    target.close();
  }
});
view.addEventListener("input", ({ target }) => {
  const field = /** @type {HTMLInputElement} */ (target);
  if (field.dataset.place) {
    // Each search can be a request to the policy's ranking services.
    go(field.dataset.place, field.value, field.type === "search" ? 80 : 0);
  }
});
// This event does not bubble, so it is captured.
view.addEventListener(
  "close",
  () => {
    byId("tool")?.remove();
    go("tool", "");
  },
  true,
);
document.addEventListener("visibilitychange", () => restart());
addEventListener("hashchange", readAddress);
setInterval(() => noteMoves(showTimes), 1000);
readAddress();
