// The run as a whole: a mission's brief, the checks, the judges' votes, concerns, answers and tokens.

const part = (id, title, ...children) => html("section", { id }, html("h2", {}, title), children);
const bullets = (items) => items.length > 0 && html("ul", {}, items.map((text) => html("li", {}, prose(text))));

function briefView({ brief, request, statements, amendments }) {
  if (!brief) return request && part("brief", "Request", prose(request));
  const { mission, scope, constraints, risks } = brief;
  const lists = { Scope: bullets(scope), Constraints: bullets(constraints), Risks: bullets(risks) };
  const doneWhen = rows(Object.entries(statements).map(([id, text]) => [id, prose(text)]));
  const amended = amendments.toReversed().map(({ at, text }) => [faint(dated(at)), prose(text)]);
  return part("brief", "Brief", prose(mission), facts({ "Done when": doneWhen, ...lists, Amended: amended }));
}

function checksView({ checks, wave, baseline }) {
  const results = wave?.checks && rows(wave.checks.map((result) => resultRow("at the end", result)));
  const listed = checks.length > 0 ? checks.map((text) => html("p", {}, command(text))) : faint("None yet.");
  const failing = baseline && codes([...baseline.tests, ...baseline.commands]);
  return part("checks", "Checks", results || listed, facts({ "Failed before any work": failing }));
}

function votesView({ wave, votes, judges, objection }) {
  const current = wave?.votes ?? [];
  const earlier = votes.slice(0, votes.length - current.length).toReversed();
  const row = ({ at, verdict, summary }) => [dated(at), chip(verdict), prose(summary)];
  return part(
    "votes",
    "Judges' votes",
    wave
      ? html("p", {}, `${current.length} of ${judges} accept commit `, short(wave.head), ".")
      : faint(`${counted(judges, "judge")} must accept the result, once no slice is open.`),
    objection && html("div", { class: "notice" }, faint("This objection stands:"), prose(objection)),
    current.map((vote) => assessmentView(["vote", vote])),
    earlier.length > 0 && [html("h4", {}, "Earlier votes"), rows(earlier.map(row))],
  );
}

const concernView = ({ id, role, slice, text, closed }, place) =>
  html(
    "div",
    { class: closed ? "concern" : "concern question", "data-concern": id },
    html("div", {}, faint(`${id}: the ${role}'s concern`, slice && [" about ", sliceLink(slice)]), prose(text), closed && faint(`Closed: ${closed}`)),
    !closed && source.closeButton?.(id, text, place),
  );

function concernsView({ concerns, closed_concerns: closed }) {
  const past = closed.length > 0 && fold("closed concerns", `Closed (${closed.length})`, false, () => closed.map(concernView));
  const open = concerns.map((one) => concernView(one, "run"));
  return (open.length > 0 || past) && part("concerns", `Open concerns: ${concerns.length}`, open, past);
}

const amount = (count) => count.toLocaleString("en");

function tokenTable(heading, usage) {
  const row = ([name, { input, cached, output, estimated }]) =>
    html("tr", {}, html("td", {}, name), [input, cached, output].map((count) => html("td", {}, (estimated ? "~" : "") + amount(count))));
  const head = html("tr", {}, [heading, "In", "Cached", "Out"].map((name) => html("th", {}, name)));
  return usage.length > 0 && html("table", { class: "tokens" }, head, usage.map(row));
}

function tokensView({ tokens: { total, role, slice }, token_budget }, spent) {
  const roles = Object.entries(role);
  const slices = Object.entries(slice).map(([id, used]) => [sliceLink(id), used]);
  const note = [
    `This run has used ${amount(spent.tokens ?? 0)} of its budget of ${amount(token_budget)}, in which cached tokens count less. `,
    "The tables cover all runs.",
    total.estimated && " ~ marks an estimate from the text's length, where a worker reported no count.",
  ];
  return roles.length > 0 && part("tokens", "Tokens", faint(note), tokenTable("Role", [...roles, ["all", total]]), tokenTable("Slice", slices));
}

function runView({ run, status }) {
  const waiver = ({ code, reason }) => [command(code), prose(reason)];
  return [
    briefView(run),
    concernsView(run),
    checksView(run),
    run.is_mission && votesView(run),
    run.answers.length > 0 && part("answers", "Questions and answers", run.answers.toReversed().map(answerView)),
    run.waivers.length > 0 && part("waivers", "Waivers", run.waivers.map(waiver)),
    tokensView(run, status.spent),
  ];
}
