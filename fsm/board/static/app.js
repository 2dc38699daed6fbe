// Ties the regions together. The last script sets `source`, which is the server or the snapshot in this file.

let source = null;
let board = null;
let driver = ""; // what works on the run: known only to a served page that is connected

function draw() {
  if (!board) return;
  const { view, id } = route();
  const wanted = byId("filter").value.toLowerCase().split(/\s+/);
  const matching = board.slices.filter((slice) => {
    const text = `${slice.id} ${slice.title} ${slice.state} ${slice.lane}`.toLowerCase();
    return wanted.every((word) => text.includes(word));
  });
  document.title = printable(`${board.name}: ${words(board.status.state)}`);
  byId("name").textContent = printable(board.name);
  redraw(byId("views"), [view, id, board.run.is_mission], () =>
    VIEWS.map((name) => {
      const label = name === "run" && board.run.is_mission ? "mission" : name;
      return html("a", { href: addressOf(id, name), "data-key": name, "aria-current": name === view && "page" }, label);
    }),
  );
  const { slices, lifecycles, ready, mark, ...standing } = board;
  redraw(byId("status"), [standing, view, driver], () => statusView(board));
  for (const name of VIEWS) byId(name === "run" ? "run-view" : name).hidden = name !== view;
  byId("panel").hidden = !id;
  if (view === "columns") drawColumns(board, matching, id);
  if (view === "graph") drawGraph(board, matching, id);
  if (view === "run") redraw(byId("run-view"), [board.run, board.status.spent, id], () => runView(board));
  if (view === "workflow") drawWorkflow(board);
  source.drawn?.();
}

let detailsAsked = 0;

async function drawDetails() {
  const { view, id } = route();
  if (!board || !id) return;
  const asked = ++detailsAsked;
  const details = await source.details(id).catch((error) => error);
  if (asked !== detailsAsked) return; // a later answer is on its way
  const area = byId("details");
  const isSameSlice = area.dataset.slice === id;
  if (details instanceof Error && isSameSlice && details.isCutOff) return; // what was being read stays
  const scrolled = isSameSlice ? area.scrollTop : 0;
  if (details instanceof Error) redraw(area, details.message, () => [closeLink(), errorNotice(details)]);
  else {
    pinAttempt(details);
    const around = surroundings(board, id);
    redraw(area, [details, around, pinned, view, driver], () => detailsView(details, around));
  }
  area.dataset.slice = id;
  area.scrollTop = scrolled;
  source.offer?.(id, details instanceof Error ? null : details);
}

function reveal() {
  const place = route().view === "columns" ? "nearest" : "center";
  const lit = document.querySelector("main > :not([hidden]) [aria-current]");
  lit?.scrollIntoView({ block: place, inline: place });
}

async function show(newer) {
  const hasMoved = !board || (route().view === "workflow" && board.run_state !== newer.run_state);
  board = newer;
  draw();
  if (hasMoved) reveal();
  await drawDetails();
}

let openedFrom = "";

addEventListener("hashchange", async () => {
  const before = byId("panel").hidden ? "" : byId("details").dataset.slice;
  const { id } = route();
  if (id && !before) openedFrom = document.activeElement?.dataset.key;
  if (id !== before) pinned = null;
  draw();
  await drawDetails();
  reveal();
  if (id && id !== before) byId("details").focus();
  if (before && !id) {
    const link = openedFrom === `link ${before}` && document.querySelector(`[data-key="${CSS.escape(openedFrom)}"]`);
    (link && link.checkVisibility() ? link : cardOf(before))?.focus();
  }
});

byId("filter").addEventListener("input", () => {
  draw();
  document.querySelector(".node:not(.dimmed)")?.scrollIntoView({ block: "center", inline: "center" });
});

addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open]") || event.isComposing || event.target === byId("filter")) return;
  if (event.key === "Escape") location.hash = addressOf("");
  if (event.key === "/" && !event.target.matches("input, textarea")) {
    event.preventDefault();
    byId("filter").focus();
  }
});
