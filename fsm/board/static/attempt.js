// One attempt at a slice: its contract, evidence and verdicts.

const RED_CHECK = {
  red: "failed before the change, and passes after it",
  green: "passes before and after the change",
  "more tests": "more tests pass than before",
  "carried over": "seen to fail in an earlier attempt",
  none: "nothing had to fail first",
};

const criteriaView = (criteria) => rows(criteria.map((text, place) => [`C${place + 1}`, prose(text)]));

function contractView(terms, digest) {
  const commandView = ({ run, covers }) =>
    html("div", {}, html("code", {}, run), covers.length > 0 && ` covers ${covers.map((n) => `C${n}`).join(", ")}`);
  return [
    prose(terms.spec),
    criteriaView(terms.criteria),
    facts({
      Kind: terms.kind,
      Surfaces: codes(terms.surfaces),
      Tests: codes(terms.test_paths),
      Commands: terms.commands.map(commandView),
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
  const groups = { before: proof.before, after: proof.commands, check: proof.checks, claim: proof.claims, fixed: proof.fixed };
  return [
    html("h4", {}, "Evidence"),
    facts({
      "Red check": `${proof.red_gate}: ${RED_CHECK[proof.red_gate] ?? ""}`,
      Exemptions: proof.exemptions.map(({ code, cause }) => [html("code", {}, code), prose(cause)]),
      Disputed: proof.disputes.map(({ command, reason }) => [html("code", {}, command), prose(reason)]),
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
    said.rubric
      ? rows(Object.entries(said.rubric).map(grade))
      : facts({ Faults: said.faults.map(prose), Concerns: said.concerns.map(prose) }),
    facts({ "Shown by": said.shown.map(({ command, output }) => html("pre", { class: "prose" }, `$ ${command}\n${output}`)) }),
  ];
}

function attemptView(id, attempt, isOpen) {
  const { proof, approval, commit, number } = attempt;
  const heading = [`Attempt ${number} `, short(commit), " ", chip(attempt.outcome)];
  const key = `${id} attempt ${number}`; // its commit changes as it lands
  return fold(key, heading, isOpen, () => [
    prose(proof.summary),
    fold(`${key} diff`, `Diff (${sizeOf(attempt)})`, false, () => diffView(id, attempt)),
    judgedView(id, attempt),
    approval && [
      html("h4", {}, `Gate: ${approval.by}${approval.unattended ? ", unattended" : ""} `, chip(approval.verdict)),
      prose(approval.note),
    ],
  ]);
}

const sizeOf = ({ proof }) => `${counted(proof.paths.length, "file")}, ${counted(proof.lines, "line")}`;

function judgedView(id, attempt) {
  const contract = () => contractView(attempt.contract, attempt.digest);
  return [
    evidenceView(attempt.proof),
    attempt.review_skipped && faint("The policy skips review and audit in this lane."),
    Object.entries(attempt.verdicts).map(assessmentView),
    facts({ Blockers: attempt.blockers.map((task) => prose(task.title)), Gaps: attempt.gaps.map(prose) }),
    fold(`${id} attempt ${attempt.number} contract`, "Frozen contract", false, contract),
  ];
}

// All that Approve accepts. A store of an earlier release may have left more than one commit to it.
function decisionView({ card, attempts, under_review }, attempt) {
  const isLatest = attempt === attempts.at(-1);
  const accepted = isLatest ? attempts.filter(({ commit }) => under_review.includes(commit)) : [attempt];
  const verdict = ([stage, said]) => [chip(`${stage}: ${said.verdict}`, said.verdict), " "];
  const doubts = Object.entries({ finding: attempt.findings, exemption: attempt.proof.exemptions });
  return html(
    "section",
    { id: "decision", "data-commit": attempt.commit },
    html("h3", {}, `Attempt ${attempt.number} `, short(attempt.commit), " ", !isLatest && chip(attempt.outcome)),
    prose(attempt.proof.summary),
    criteriaView(attempt.contract.criteria),
    html(
      "p",
      {},
      Object.entries(attempt.verdicts).map(verdict),
      doubts.map(([noun, found]) => found.length > 0 && [chip(counted(found.length, noun), "concern"), " "]),
    ),
    accepted.map((one) => [
      html("h4", {}, `The whole change${accepted.length > 1 ? ` of attempt ${one.number}` : ""}: ${sizeOf(one)}`),
      diffView(card.id, one),
    ]),
    judgedView(card.id, attempt),
  );
}
