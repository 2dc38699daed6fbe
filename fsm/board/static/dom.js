// The scripts are joined into one module. Text reaches the page only as text nodes, through `fill`.

const byId = (id) => document.getElementById(id);
const CONTROL = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

// Terminal escapes and changes of writing direction are shown, not obeyed.
function printable(text) {
  return String(text).replace(CONTROL, (found) => {
    const code = found.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child) node.append(child instanceof Node ? child : printable(child));
  }
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const words = (name) => name.replaceAll("_", " ");
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const chip = (text, tone = text) => html("span", { class: "chip", "data-tone": tone }, words(text));
const prose = (text) => text && html("p", { class: "prose" }, text.replaceAll("\r\n", "\n"));
const faint = (...children) => html("p", { class: "faint" }, children);

const dated = (seconds) => new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const named = ({ name, model }) => (model ? `${name} (${model})` : name);
const codes = (items) => items.map((item) => [html("code", {}, item), " "]);
const latest = (shown, total) => (shown.length < total ? `latest ${shown.length} of ${total}` : String(total));
const rows = (cells) => html("table", {}, cells.map((row) => html("tr", {}, row.map((cell) => html("td", {}, cell)))));

function facts(pairs) {
  const given = Object.entries(pairs).filter(([, value]) => value && value.length !== 0);
  return html("dl", {}, given.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));
}

const folds = new Map(); // what the reader opened or closed, so that an update leaves it so

// `build` runs when the fold is first open.
function fold(key, heading, isOpenAtFirst, build) {
  const node = html("details", {}, html("summary", { "data-key": key }, heading));
  const complete = () => node.open && node.children.length === 1 && node.append(html("div", {}, build()));
  node.open = folds.get(key) ?? isOpenAtFirst;
  node.firstChild.addEventListener("click", () => folds.set(key, !node.open));
  node.addEventListener("toggle", complete);
  complete();
  return node;
}

const short = (commit) => html("code", {}, commit.slice(0, 10));
const isFinished = ({ state }) => state === "done" || state === "cancelled";

function reasonList(reasons) {
  const item = ({ code, cause, way_out }) =>
    html("li", {}, html("code", {}, code), prose(cause), faint(`Way out: ${way_out}`));
  return reasons.length > 0 && html("ul", { class: "reasons" }, reasons.map(item));
}

const errorNotice = (error) => html("div", { class: "notice" }, prose(error.message), reasonList(error.reasons ?? []));

const drawnFrom = new WeakMap();

// Builds a region again only if its data changed. The focus stays on the element with the same `data-key`.
function redraw(region, data, build) {
  const signature = JSON.stringify(data);
  if (drawnFrom.get(region) === signature) return;
  drawnFrom.set(region, signature);
  const focused = region.contains(document.activeElement) && document.activeElement.dataset.key;
  region.replaceChildren(fill(document.createDocumentFragment(), {}, [build()]));
  if (focused) region.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

// The view and the selected slice live in the address, as #view/id, so that reloading and Back keep them.
const VIEWS = ["columns", "graph", "run", "workflow"];

function route() {
  const [view, id = ""] = location.hash.slice(1).split("/");
  return { view: VIEWS.includes(view) ? view : VIEWS[0], id: /^[a-z0-9][a-z0-9._-]*$/.test(id) ? id : "" };
}

const addressOf = (id, view = route().view) => (id ? `#${view}/${id}` : `#${view}`);
const sliceLink = (id) => html("a", { href: addressOf(id), "data-key": `link ${id}` }, id);
const sliceLinks = (ids) => ids.map((id, place) => [place > 0 && ", ", sliceLink(id)]);
