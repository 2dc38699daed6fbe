// An attempt's diff: every file, with line numbers and the proof's findings beside their lines.

const fetched = new Map(); // a commit's diff never changes

// Shows what `get` gives. What came once is drawn at once, so that an update does not move the page.
function loaded(key, get, build) {
  if (fetched.has(key)) return build(fetched.get(key));
  const area = html("div", { class: "loading" }, faint("Loading…"));
  function load(event) {
    event?.preventDefault();
    get().then(
      (value) => {
        area.className = "";
        redraw(area, "loaded", () => build(fetched.set(key, value).get(key)));
        source.drawn?.();
      },
      (error) => area.replaceChildren(errorNotice(error), html("a", { href: "#", onclick: load }, "Try again")),
    );
  }
  load();
  return area;
}

function findingView({ weight, code, path, line, cause, ruling }, isBesideItsLine) {
  const place = isBesideItsLine === true || !path ? "" : ` ${path}${line ? `:${line}` : ""}`;
  return html(
    "div",
    { class: "finding" },
    html("p", {}, chip(weight, "concern"), " ", html("code", {}, code + place)),
    prose(cause),
    ruling && faint("The reviewer: ", chip(ruling.verdict), " ", ruling.reason),
  );
}

function bodyView({ lines, left_out }, findings, command) {
  const unplaced = new Set(findings);
  let [before, after] = [0, 0];
  const drawn = lines.map((text) => {
    const kind = { "+": "added", "-": "removed", " ": "same" }[text[0]] ?? "hunk";
    if (text[0] === "@") [before, after] = text.match(/^@@ -(\d+)\S* \+(\d+)/).slice(1).map(Number);
    const old = (kind === "same" || kind === "removed") && before++;
    const now = (kind === "same" || kind === "added") && after++;
    const here = findings.filter((finding) => now && finding.line === now && unplaced.delete(finding));
    const attributes = { class: `code ${kind}`, "data-old": old, "data-new": now };
    return [html("div", attributes, html("span", {}, text.replace(/\r$/, "␍"))), here.map((one) => findingView(one, true))];
  });
  const rest = ["Not shown: ", counted(left_out, "more line"), ". For all of it: ", html("code", {}, command)];
  return html("div", { class: "diff" }, [...unplaced].map(findingView), drawn, left_out > 0 && html("p", { class: "notice" }, rest));
}

function diffView(id, { commit, findings }) {
  function fileView({ path, note, folded, body }, place, command) {
    const own = findings.filter((finding) => finding.path === path);
    const count = (sign) => body.lines.filter((text) => text[0] === sign).length;
    const about = [note, !folded && body.lines.length > 0 && `+${count("+")} −${count("-")}`, folded && `folded: ${folded}`];
    const heading = [
      html("code", {}, path),
      " ",
      html("span", { class: "faint" }, about.filter(Boolean).join(", ")),
      own.length > 0 && [" ", chip(counted(own.length, "finding"), "concern")],
    ];
    const key = `${commit} ${path}`;
    const build = (found) => bodyView(found, own, command);
    const node = fold(key, heading, !folded, () => (body ? build(body) : loaded(key, () => source.fileBody(id, commit, place), build)));
    node.className = "file";
    return node;
  }
  return loaded(commit, () => source.diff(id, commit), ({ files, note, command }) => [
    findings.filter((finding) => !files.some((file) => file.path === finding.path)).map(findingView),
    // Folded files stand first, one line each, so that nobody approves without passing them.
    [true, false].map((first) => files.map((file, place) => Boolean(file.folded) === first && fileView(file, place, command))),
    note && html("p", { class: "notice" }, note),
  ]);
}
