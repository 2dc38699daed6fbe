// The selected slice: its contract, each attempt with evidence, rubric and diff, its turns and its comments.

const RED_CHECK = {
  red: "failed before the change, and passes after it",
  green: "passes before and after the change",
  "more tests": "more tests pass than before",
  "carried over": "seen to fail in an earlier attempt",
  none: "nothing had to fail first",
};
const folds = new Map(); // what the reader opened or closed, so that an update leaves it so
const diffs = new Map();

const dated = (seconds) => new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const named = ({ name, model }) => (model ? `${name} (${model})` : name);
const codes = (items) => items.map((item) => [html("code", {}, item), " "]);
const latest = (shown, total) => (shown.length < total ? `latest ${shown.length} of ${total}` : String(total));
const rows = (cells) => html("table", {}, cells.map((row) => html("tr", {}, row.map((cell) => html("td", {}, cell)))));

function facts(pairs) {
  const given = Object.entries(pairs).filter(([, value]) => value && value.length !== 0);
  return html("dl", {}, given.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));
}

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

function contractView(terms, digest) {
  const command = ({ run, covers }) =>
    html("div", {}, html("code", {}, run), covers.length > 0 && ` covers ${covers.map((n) => `C${n}`).join(", ")}`);
  return [
    prose(terms.spec),
    rows(terms.criteria.map((text, place) => [`C${place + 1}`, prose(text)])),
    facts({
      Kind: terms.kind,
      Surfaces: codes(terms.surfaces),
      Tests: codes(terms.test_paths),
      Commands: terms.commands.map(command),
      Locked: [...codes(terms.locked_paths), ...terms.locked_decisions.map(prose)],
      Allows: codes(terms.allow),
      Basis: terms.basis && codes([terms.basis.slice(0, 10)]),
      "Frozen as": digest && codes([digest.slice(0, 10)]),
    }),
  ];
}

function resultRow(label, result) {
  const hasFailed = result.exit_code !== 0 || result.failed.length > 0;
  const about = [
    result.read_from !== "exit code" && `${result.passed} passed`,
    result.skipped > 0 && `${result.skipped} skipped`,
    result.exit_code !== 0 && `exit ${result.exit_code}`,
    result.flaky && "flaky",
    `${result.seconds.toFixed(1)} s`,
  ].filter(Boolean).join(", ");
  const failures = result.failed.length > 0 && faint(`Failed: ${result.failed.join(", ")}`);
  const command = [html("code", {}, result.command), " ", html("span", { class: "faint whole" }, about), failures];
  return [label, chip(hasFailed ? "fail" : "pass"), command];
}

function evidenceView(proof) {
  const groups = { before: proof.before, after: proof.commands, check: proof.checks, claim: proof.claims };
  return [
    html("h4", {}, "Evidence"),
    facts({
      "Red check": `${proof.red_gate}: ${RED_CHECK[proof.red_gate] ?? ""}`,
      Exemptions: proof.exemptions.map(({ code, cause }) => [html("code", {}, code), prose(cause)]),
      Tolerated: codes(proof.tolerated),
      Findings: proof.findings.map(({ weight, code, path, line, cause }) => [
        html("code", {}, `${weight} ${code} ${path}${line ? `:${line}` : ""}`),
        prose(cause),
      ]),
    }),
    rows(Object.entries(groups).flatMap(([label, results]) => results.map((result) => resultRow(label, result)))),
  ];
}

function assessmentView([stage, said]) {
  const grade = ([dimension, { grade, reason, criterion }]) => [
    chip(grade),
    [html("b", {}, words(dimension)), criterion && ` (${criterion})`, " ", html("span", { class: "prose" }, reason)],
  ];
  return [
    html("h4", {}, `${capitalised(words(stage))} by ${named(said.by)} `, chip(said.verdict)),
    prose(said.summary),
    said.rubric ? rows(Object.entries(said.rubric).map(grade)) : facts({ Faults: said.faults.map(prose) }),
  ];
}

function diffView(id, commit) {
  const line = (text) =>
    html("div", { class: { "+": "added", "-": "removed", "@": "hunk" }[text[0]] }, text.replace(/\r$/, "␍"));
  const file = ({ path, note, lines }) => [
    html("p", {}, html("code", {}, path), note && ` (${note})`),
    lines.length > 0 && html("pre", { class: "diff" }, lines.map(line)),
  ];
  const area = html("div", {}, faint("Loading…"));
  const show = (diff) => redraw(area, "diff", () => [diff.files.map(file), diff.note && faint(diff.note)]);
  if (diffs.has(commit)) show(diffs.get(commit));
  else {
    source.diff(id, commit).then(
      (diff) => show(diffs.set(commit, diff).get(commit)),
      (error) => area.replaceChildren(errorNotice(error)),
    );
  }
  return area;
}

function attemptView(id, attempt, number, isLatest) {
  const { proof, approval, commit } = attempt;
  const size = `${counted(proof.paths.length, "file")}, ${counted(proof.lines, "line")}`;
  const heading = [`Attempt ${number} `, html("code", {}, commit.slice(0, 10)), " ", chip(attempt.outcome)];
  const key = `${id} attempt ${number}`; // its commit changes as it lands
  return fold(key, heading, isLatest, () => [
    prose(proof.summary),
    fold(`${key} diff`, `Diff (${size})`, false, () => diffView(id, commit)),
    fold(`${key} contract`, "Frozen contract", false, () => contractView(attempt.contract, attempt.digest)),
    evidenceView(proof),
    attempt.review_skipped && faint("The policy skips review and audit in this lane."),
    Object.entries(attempt.verdicts).map(assessmentView),
    facts({ Blockers: attempt.blockers.map((task) => prose(task.title)), Gaps: attempt.gaps.map(prose) }),
    approval && [
      html("h4", {}, `Gate: ${approval.by}${approval.unattended ? ", unattended" : ""} `, chip(approval.verdict)),
      prose(approval.note),
    ],
  ]);
}

function turnRow({ role, claimant, started, seconds, cost, refused }) {
  const spent = `${dated(started)}, ${seconds.toFixed(1)} s${cost == null ? "" : `, $${cost.toFixed(2)}`}`;
  return [role, [named(claimant), " ", refused.length > 0 && [chip("refused"), " ", codes(refused)], faint(spent)]];
}

function detailsView(details, neededBy) {
  const { card, task, frozen, attempts, turns, comments, totals } = details;
  const links = (ids) => ids.length > 0 && ids.map((id, place) => [place > 0 && ", ", sliceLink(id)]);
  const comment = ({ author, text, at }) =>
    html("div", { class: "comment" }, faint(`${author}, ${dated(at)}`), prose(text));
  return [
    html(
      "div",
      { class: "line" },
      html("span", {}, html("code", {}, card.id), " ", chip(card.state), " ", chip(`${card.lane} lane`, card.lane)),
      html("a", { href: addressOf(""), "data-key": "close" }, "Close"),
    ),
    html("h2", {}, card.title),
    facts({
      Needs: links(card.needs),
      "Needed by": links(neededBy),
      Waivers: details.waivers.map(({ code, reason }) => [html("code", {}, code), prose(reason)]),
    }),
    fold(`${card.id} contract`, "Contract", true, () => [
      contractView(frozen?.contract ?? task, frozen?.digest),
      details.lacks.length > 0 && faint(`Still lacks: ${details.lacks.join(", ")}.`),
    ]),
    attempts.toReversed().map((attempt, age) => attemptView(card.id, attempt, totals.attempts - age, age === 0)),
    fold(`${card.id} turns`, `Agent turns (${latest(turns, totals.turns)})`, false, () => rows(turns.map(turnRow))),
    fold(`${card.id} comments`, `Comments (${latest(comments, totals.comments)})`, true, () => comments.map(comment)),
  ];
}
