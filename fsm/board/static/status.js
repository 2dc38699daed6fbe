// Where the run and each slice in flight stand, as lines above every view. What waits for the person comes first.

const PHASE_TONES = { gate: "await_user", awaiting_user: "await_user", blocked: "blocked" };
const SAID_WHEN_IDLE = ["nothing-ready", "not-released", "sent-back"];
const command = (text) => html("code", {}, text);
const offered = (...where) => source.buttons?.(...where);

function whoseTurn({ role, holder }) {
  if (role === "person") return html("span", {}, "waits for you");
  const turn = role === "controller" ? "fsm's own step" : `${role}'s turn`;
  if (driver === "stopped") return role && html("span", {}, `stopped at ${role === "controller" ? "" : "the "}${turn}`);
  return role && html("span", {}, turn, holder && `, held by ${holder}`);
}

// What must happen before anything moves. A page that is exported or cut off does not know.
function howItGoesOn() {
  if (!driver) return null;
  const goOn = command(board.go_on);
  if (board.run_state === "parked") return ["The run is parked: resume it, then run ", goOn, "."];
  if (board.run_state === "draft" && board.status.role === "person") return "The mission waits for you to confirm it.";
  return {
    running: [command("fsm run"), " is going, and goes on from here."],
    suspended: [command("fsm run"), " is suspended. Type ", command("fg"), " in its terminal."],
    "by hand": ["Others have turns under way. For the next one, run ", goOn, "."],
    stopped: ["No run is going. To go on, run ", goOn, "."],
  }[driver];
}

function driverView({ status, run, run_state, idle_because }) {
  const hasWork = run.at_rest ? run_state === "idle" && !idle_because : run_state !== "parked";
  if (!hasWork || !["stopped", "suspended"].includes(driver)) return null;
  const needsYou = driver === "stopped" && status.continuation !== "continue" && !run.at_rest;
  const text = needsYou ? ["No run is going. Once you have acted, run ", command(board.go_on), "."] : howItGoesOn();
  return html("p", { id: "stopped" }, chip(capitalised(driver), needsYou || run.at_rest ? "idle" : "blocked"), " ", text);
}

const TRY_WORDS = { hand_in: "handed in", give_up: "gave up", fail: "was refused", refuse: "refused", decide: "decided" };

// A question or a hold: who, about what, and what was tried.
function stopView(id, { question, asked, hold, tries }, place) {
  const about = id ? sliceLink(id) : "the run";
  const who = asked && asked.role !== "controller" ? `The ${asked.role}${asked.name && asked.name !== asked.role ? ` (${asked.name})` : ""}` : "fsm";
  const tryRow = ({ at, role, event, note }) => [
    faint(`${dated(at)}: ${role === "controller" ? "fsm" : role} ${TRY_WORDS[event] ?? `(${words(event)})`}`),
    prose(note),
  ];
  return html(
    "div",
    { class: question ? "stop question" : "stop notice" },
    question && [faint(`${who} asks about `, about, asked && `, ${dated(asked.at)}`), html("div", { class: "asked" }, prose(question))],
    question && asked?.tried && prose(`So far: ${asked.tried}`),
    hold.length > 0 && [faint("fsm has stopped ", about), reasonList(hold)],
    tries.length > 0 && fold(`${place} ${id} tries`, "What was tried", place === "panel", () => tries.map(tryRow)),
  );
}

function flightRow(item, { queue, stops, slices, waits_for_planner }) {
  const id = item.slice;
  const place = queue.indexOf(id) + 1;
  const { decided } = slices.find((slice) => slice.id === id) ?? {};
  const toRead = item.state === "gate" && item.role === "person";
  const line = html(
    "p",
    { class: "run" },
    html("span", { class: "title" }, item.title),
    item.stage !== item.state && item.stage && html("span", {}, `in ${words(item.stage)}`),
    decided && chip(decided),
    html("span", { class: "faint" }, whoseTurn(item)),
    place > 0 && html("span", { class: "faint" }, `${place} of ${queue.length} in the merge queue`),
    place > 0 && waits_for_planner && html("span", { class: "faint" }, "lands once the planner has seen the amended brief"),
    toRead && html("a", { href: addressOf(id), "data-key": `read ${id}` }, "Read and decide"),
    item.question && offered(id, ["answer"]),
  );
  const phase = chip(item.state, PHASE_TONES[item.state] ?? "continue");
  const cells = [sliceLink(id), phase, [line, stops[id] ? stopView(id, stops[id], "status") : reasonList(item.reasons)]];
  return html("tr", { "data-slice": id }, cells.map((cell) => html("td", {}, cell)));
}

function statusView(board) {
  const { status, run_state, idle_because, stops, upcoming } = board;
  const { turns, seconds, cost, tokens } = status.spent;
  const amounts = [counted(turns ?? 0, "turn"), `${(seconds / 60).toFixed(1)} min`, tokens && counted(tokens, "token"), cost && `$${cost.toFixed(2)}`];
  const spent = turns > 0 && amounts.filter(Boolean).join(", ");
  const concerns = board.run.concerns.length;
  const flying = status.in_flight.toSorted((a, b) => (b.role === "person") - (a.role === "person"));
  const yours = flying.filter((item) => item.role === "person").length;
  const isOwn = !status.slice; // otherwise `status` repeats what one slice's row says
  const isAtWork = driver === "running" && status.role !== "person"; // so no command is needed
  const state = isOwn ? status.state : run_state;
  const isStopped = driver === "stopped" && state === "working";
  return [
    html(
      "div",
      { class: "run", id: "run" },
      isStopped ? chip("under way", "idle") : chip(state, status.continuation),
      isOwn && whoseTurn(status),
      yours > 0 && html("b", {}, `${counted(yours, "slice")} ${yours === 1 ? "waits" : "wait"} for you`),
      flying.length > 0 && html("span", {}, `${counted(flying.length, "slice")} in flight`),
      upcoming && html("span", { id: "upcoming" }, "Next slice: ", sliceLink(upcoming.slice), upcoming.after && `, after ${upcoming.after}`),
      concerns > 0 && html("a", { href: addressOf("", "run"), "data-key": "concerns" }, counted(concerns, "open concern")),
      !isAtWork && html("span", {}, "In a terminal: ", command(status.next)),
      status.branch && html("span", {}, "Branch: ", command(status.branch)),
      spent && html("span", { class: "faint" }, spent),
      offered("", board.acts),
    ),
    driverView(board),
    status.mission && html("p", { class: "mission" }, html("a", { href: addressOf(route().id, "run") }, "Mission"), `: ${status.mission.trim().split("\n\n")[0]}`),
    stops[""] ? stopView("", stops[""], "status") : isOwn && reasonList(status.reasons),
    reasonList(status.obstacles.filter(({ code }) => !idle_because || !SAID_WHEN_IDLE.includes(code))),
    idle_because && run_state !== "done" && faint(idle_because),
    flying.length > 0 && html("table", { id: "flight" }, flying.map((item) => flightRow(item, board))),
  ];
}
