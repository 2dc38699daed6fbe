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

// A state, with the states inside it, the way on below it and its other moves beside it.
function stateView({ name, role, about, moves, states }, placed) {
  const exit = ({ label, to }) => html("li", {}, `${label.join(", ")} → `, html("b", {}, to));
  const exits = html("ul", { class: "exits" }, moves.filter((move) => !move.is_main).map(exit));
  if (states.length > 0) {
    const inner = states.map((state) => stateView(state, placed));
    return html("section", {}, html("div", { class: "step" }, html("h3", {}, name), exits), inner);
  }
  const ids = placed(name);
  const box = html(
    "div",
    { class: "state", "data-name": name, "aria-current": ids && "true" },
    html("b", {}, name),
    role && html("small", {}, ` ${role}`),
    about.map((line) => html("div", {}, html("small", {}, line))),
    ids && html("div", {}, ids.map((id) => [sliceLink(id), " "])),
  );
  const onward = moves.find((move) => move.is_main);
  const arrow = html("p", { class: onward && "onward" }, onward?.label.join(" "));
  return [html("div", { class: "step" }, box, exits), arrow];
}

function drawWorkflow({ status, run_state, slices, lifecycles }) {
  const flying = slices.filter(({ id }) => status.in_flight.some((item) => item.slice === id));
  const slicesIn = (name) => {
    const ids = flying.filter(({ state }) => state === name).map(({ id }) => id);
    return ids.length > 0 && ids;
  };
  redraw(byId("workflow"), [lifecycles, run_state, flying], () => [
    stateView(lifecycles.workflow, (name) => name === run_state && []),
    stateView(lifecycles.slice, slicesIn),
  ]);
}
