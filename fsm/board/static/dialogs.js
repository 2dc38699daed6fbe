// The acts that need a second look or some words. What was typed outlasts the dialog.

const drafts = new Map();
const dialog = document.body.appendChild(html("dialog", { "aria-labelledby": "dialog-title" }));
let dialogOpener = "";

// The button that opened it may have been drawn anew meanwhile, or be gone.
dialog.addEventListener("close", () => {
  if (dialog.open) return; // the event comes late, and it has been opened again
  dialog.replaceChildren();
  const opener = document.querySelector(`[data-key="${CSS.escape(dialogOpener)}"]`);
  (opener ?? (route().id ? byId("details") : document.querySelector("#views [aria-current]")))?.focus();
});

function draftField(key, label, start = "", rows = 4) {
  const node = html("textarea", { rows, "aria-label": label, oninput: () => drafts.set(key, node.value) });
  node.value = drafts.get(key) ?? start;
  return node;
}

// `request` gives the text and what was seen. A refusal stays in the dialog, beside what was typed.
function openDialog(id, name, title, body, request = () => ({})) {
  const problem = html("div", { role: "alert" });
  async function submit() {
    const error = await perform(id, name, request());
    if (!error) {
      for (const key of drafts.keys()) if (key.startsWith(`${id} ${name}`)) drafts.delete(key);
      dialog.close();
    } else if (!dialog.open) tell(id, { name, error });
    else problem.replaceChildren(errorNotice(error));
  }
  const cancel = html("button", { autofocus: name === "confirm" || name === "park", onclick: () => dialog.close() }, "Cancel");
  const buttons = html("div", { class: "buttons" }, cancel, actButton(name, "dialog", submit));
  const content = html("div", { class: "content" }, body);
  dialog.replaceChildren(html("h2", { id: "dialog-title" }, title), content, problem, buttons);
  dialog.showModal();
  content.querySelector("textarea")?.focus();
}

function answerDialog(id) {
  const stop = board.stops[id];
  const field = draftField(`${id} answer`, "Your answer");
  const body = [stopView(id, stop, "dialog"), field];
  openDialog(id, "answer", "Answer the question", body, () => ({ text: field.value, seen: stop.seen }));
}

async function confirmDialog() {
  try {
    const { text, seen } = await ask("run/confirmation");
    const body = html("pre", { class: "prose", tabindex: 0 }, text);
    if (!dialog.open) openDialog("", "confirm", "Confirm this?", body, () => ({ seen }));
  } catch (error) {
    tell("", { name: "confirm", error });
  }
}

function parkDialog() {
  const text = "Every turn under way is stopped, and unfinished edits are saved. You can resume at any time.";
  openDialog("", "park", "Park the run?", prose(text));
}

function closeDialog(id, text) {
  const field = draftField(`concern ${id}`, "Why it can be closed", "", 2);
  field.placeholder = "Why it can be closed";
  const request = () => ({ path: `concerns/${id}`, text: field.value, seen: id });
  openDialog("", "close", `Close concern ${id}?`, [prose(text), field], request);
}

function amendMissionDialog() {
  const field = draftField(" amend", "What changes", "", 3);
  const hint = faint('A sentence is added to the brief. Start it with an id, as in "B1: ...", to reword that statement.');
  const boxes = Object.keys(board.run.statements).map((id) => html("input", { type: "checkbox", value: id }));
  const choice = (box) => html("label", {}, box, ` ${box.value} `, board.run.statements[box.value]);
  const body = [hint, field, boxes.length > 0 && html("h4", {}, "Or tick what to drop"), boxes.map(choice)];
  const drop = () => boxes.flatMap((box) => (box.checked ? [box.value] : [])).join(" ");
  openDialog("", "amend", "Amend the mission", body, () => ({ text: JSON.stringify({ sentence: field.value, drop: drop() }) }));
}

const LISTS = { criteria: "Criterion", surfaces: "Path that may change", test_paths: "Test path", commands: "Command" };

// Each item has a box of its own, since an item may hold several lines. Only what was changed is sent.
function amendSliceDialog(id, { task, seen }) {
  const field = (key, label, start, rows) => draftField(`${id} amend ${seen} ${key}`, label, start, rows);
  const texts = { title: field("title", "Title", task.title, 1), spec: field("spec", "Spec", task.spec, 3) };
  const lists = Object.entries(LISTS).map(([name, label]) => {
    const items = [...task[name].map((item) => item.run ?? item), ""];
    const boxes = items.map((item, n) => field(`${name} ${n}`, item ? `${label} ${n + 1}` : `New ${label.toLowerCase()}`, item, 1));
    boxes.at(-1).placeholder = "Add one";
    return [name, boxes];
  });
  function request() {
    const kept = (boxes) => boxes.flatMap((box, n) => (box.value.trim() ? [[box.value, n]] : []));
    const given = Object.fromEntries(lists.map(([name, boxes]) => [name, kept(boxes)]));
    const numbers = given.criteria.map(([, n]) => n + 1);
    const values = {
      ...Object.fromEntries(Object.entries(texts).map(([name, box]) => [name, box.value])),
      ...Object.fromEntries(Object.entries(given).map(([name, items]) => [name, items.map(([text]) => text)])),
      // A command names its criteria by number, and removing one moves the others up.
      commands: given.commands.map(([run, n]) => ({
        run,
        covers: (task.commands[n]?.covers ?? []).map((old) => numbers.indexOf(old) + 1).filter(Boolean),
      })),
    };
    const changed = Object.entries(values).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(task[name]));
    return { text: JSON.stringify(Object.fromEntries(changed)), seen };
  }
  const sections = [...Object.entries(texts), ...lists].map(([name, boxes]) => [html("h4", {}, capitalised(words(name))), boxes]);
  openDialog(id, "amend", `Amend ${id}`, [faint("Empty a box to remove its item."), sections], request);
}
