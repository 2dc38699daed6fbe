// The selected slice: where it stands, what waits for a decision, its contract, attempts, turns and comments.

// The attempt that was put before the reader to decide on. An update never swaps it for another.
let pinned = null;

function pinAttempt({ card, attempts, acts }) {
  const waits = acts ? acts.includes("approve") : card.state === "gate" && card.needs_you;
  if (pinned?.id !== card.id) pinned = null;
  const { number, commit } = attempts.at(-1) ?? {};
  if (waits) pinned ??= { id: card.id, number, commit };
  else if (isFinished(card) || card.state === "queued" || card.decided === "approved") pinned = null;
}

// The unfinished slices that cannot start before this one is done, the nearest first.
function heldUpBy(id, slices) {
  const waiting = Map.groupBy(
    slices.filter((slice) => !isFinished(slice)).flatMap((slice) => slice.waits.map((need) => [need, slice.id])),
    ([need]) => need,
  );
  const found = new Set([id]);
  for (const one of found) for (const [, other] of waiting.get(one) ?? []) found.add(other);
  return [...found].slice(1);
}

const surroundings = ({ slices, stops, status, run_state, upcoming, run, go_on }, id) => ({
  concerns: run.concerns.filter(({ slice }) => slice === id),
  tokens: run.tokens.slice[id],
  neededBy: slices.filter((slice) => slice.needs.includes(id)).map((slice) => slice.id),
  heldUp: heldUpBy(id, slices),
  stop: stops[id],
  flight: status.in_flight.find((item) => item.slice === id),
  isNext: upcoming?.slice === id,
  goOn: [run_state, go_on],
});

function turnRow({ role, claimant, started, seconds, cost, refused }) {
  const spent = `${dated(started)}, ${seconds.toFixed(1)} s${cost == null ? "" : `, $${cost.toFixed(2)}`}`;
  return [role, [named(claimant), " ", refused.length > 0 && [chip("refused"), " ", codes(refused)], faint(spent)]];
}

const answerView = ({ slice, role, text, at }) =>
  html(
    "div",
    { class: "answer" },
    faint(role && `The ${role} asked about `, role && [slice ? sliceLink(slice) : "the run", ". "], `Answered ${dated(at)}`),
    prose(text),
  );

function standingView(card, { flight, isNext }) {
  const then = {
    approved: "Approved. It lands next, once it passes its checks on the branch as it is then.",
    rejected: "Rejected. The implementer tries again, with the reason as a criterion.",
  }[card.decided];
  const text = then ?? (isNext && "This slice is taken next.");
  if (text) return html("div", { id: "standing", "data-tone": card.decided }, html("p", {}, text, " ", howItGoesOn()));
  return flight && !card.needs_you && html("div", { id: "standing" }, whoseTurn(flight));
}

function newerView(newest) {
  function showIt(event) {
    event.preventDefault();
    pinned = null;
    drawDetails().then(() => byId("details").focus());
  }
  const link = html("a", { href: "#", "data-key": "newer", onclick: showIt }, `Show attempt ${newest.number}`);
  return html("p", { id: "newer", class: "question" }, `Attempt ${pinned.number}, below, has been replaced. `, link);
}

const closeLink = () => html("a", { href: addressOf(""), "data-key": "close" }, "Close");

function detailsView(details, around) {
  const { card, task, frozen, attempts, turns, comments, answers, totals } = details;
  const comment = ({ author, text, at }) =>
    html("div", { class: "comment" }, faint(`${author}, ${dated(at)}`), prose(text));
  const deciding = attempts.find(({ number }) => number === pinned?.number);
  const newest = attempts.at(-1);
  const { heldUp, neededBy } = around;
  return [
    html(
      "div",
      { class: "top" },
      html("div", { class: "line" }, html("span", {}, html("code", {}, card.id), " ", chip(card.state), " ", chip(`${card.lane} lane`, card.lane)), closeLink()),
      pinned && pinned.commit !== newest.commit && newerView(newest),
    ),
    html("h2", {}, card.title),
    standingView(card, around),
    around.stop && stopView(card.id, around.stop, "panel"),
    facts({
      [capitalised(card.state)]: isFinished(card) && card.since && dated(card.since),
      Needs: sliceLinks(card.needs),
      "Needed by": heldUp.length === 0 && sliceLinks(neededBy),
      "Holds up": heldUp.length > 0 && html("div", { id: "held-up" }, `${counted(heldUp.length, "slice")}: `, sliceLinks(heldUp)),
      Waivers: details.waivers.map(({ code, reason }) => [html("code", {}, code), prose(reason)]),
    }),
    answers.map(answerView),
    around.concerns.map((one) => concernView(one, "panel")),
    deciding && decisionView(details, deciding),
    fold(`${card.id} contract`, "Contract", !deciding, () => [
      contractView(frozen?.contract ?? task, frozen?.digest),
      details.lacks.length > 0 && faint(`Still lacks: ${details.lacks.join(", ")}.`),
    ]),
    attempts.toReversed().map((one) => one !== deciding && attemptView(card.id, one, one === newest && !deciding)),
    fold(`${card.id} turns`, `Agent turns (${latest(turns, totals.turns)})`, false, () => [
      around.tokens && tokenTable("Tokens", Object.entries(around.tokens.role)),
      rows(turns.map(turnRow)),
    ]),
    fold(`${card.id} comments`, `Comments (${latest(comments, totals.comments)})`, true, () => comments.map(comment)),
  ];
}
