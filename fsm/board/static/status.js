// Where the run and each slice in flight stand: as lines above every view, and as marks on the diagram.

const PHASE_TONES = { gate: "await_user", awaiting_user: "await_user", blocked: "blocked" };

function whoseTurn({ role, holder }) {
  const turn = role === "person" ? "waits for you" : role && `${role}'s turn`;
  return turn && html("span", {}, turn, holder && `, held by ${holder}`);
}

const nextCommand = ({ next }) => html("span", {}, "Next: ", html("code", {}, next));
const obstacles = ({ question, reasons }) => [
  question && html("div", { class: "question" }, prose(`Question: ${question}`)),
  reasonList(reasons),
];

function flightRow(item, queue) {
  const place = queue.indexOf(item.slice) + 1;
  const line = html(
    "p",
    { class: "run" },
    item.stage !== item.state && item.stage && html("span", {}, `in ${words(item.stage)}`),
    whoseTurn(item),
    place > 0 && html("span", {}, `${place} of ${queue.length} in the merge queue`),
    item.role === "person" && nextCommand(item),
  );
  const phase = chip(item.state, PHASE_TONES[item.state] ?? "continue");
  const cells = [sliceLink(item.slice), phase, [line, obstacles(item)]];
  return html("tr", { "data-slice": item.slice }, cells.map((cell) => html("td", {}, cell)));
}

function statusView({ status, run_state, queue, idle_because }) {
  const { turns, seconds, cost } = status.spent;
  const spent = turns > 0 && `${counted(turns, "turn")}, ${(seconds / 60).toFixed(1)} min, $${cost.toFixed(2)}`;
  const flying = status.in_flight;
  const isOwn = !status.slice; // otherwise `status` repeats what one slice's row says
  return [
    html(
      "p",
      { class: "run", id: "run" },
      chip(isOwn ? status.state : run_state, status.continuation),
      isOwn && whoseTurn(status),
      flying.length > 0 && html("span", {}, `${counted(flying.length, "slice")} in flight`),
      nextCommand(status),
      status.branch && html("span", {}, "Branch: ", html("code", {}, status.branch)),
      spent && html("span", { class: "faint" }, spent),
    ),
    status.mission && prose(`Mission: ${status.mission}`),
    isOwn && obstacles(status),
    idle_because && faint(idle_because),
    flying.length > 0 && html("table", { id: "flight" }, flying.map((item) => flightRow(item, queue))),
  ];
}

// A state that holds slices in flight is covered by its name and links to them.
function markSlices(box, ids) {
  const place = ["x", "y", "width", "height"].map((name) => [name, box.querySelector("rect").getAttribute(name)]);
  const cover = box.querySelector("foreignObject") ?? box.appendChild(svg("foreignObject", Object.fromEntries(place)));
  const links = () => html("p", {}, ids.map((id) => [sliceLink(id), " "]));
  redraw(cover, ids, () => ids.length > 0 && html("div", {}, html("strong", {}, box.dataset.name), links()));
}

function drawWorkflow({ status, run_state, slices }) {
  const boxes = (chart) => byId("workflow").querySelectorAll(`[data-chart=${chart}] .state`);
  const light = (box, lit) => (lit ? box.setAttribute("aria-current", "true") : box.removeAttribute("aria-current"));
  const flying = slices.filter(({ id }) => status.in_flight.some((item) => item.slice === id));
  for (const box of boxes("workflow")) light(box, box.dataset.name === run_state);
  for (const box of boxes("slice")) {
    const ids = flying.filter(({ state }) => state === box.dataset.name).map(({ id }) => id);
    light(box, ids.length > 0);
    markSlices(box, ids);
  }
}
