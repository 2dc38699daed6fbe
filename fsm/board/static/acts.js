// A person's acts: their buttons, sending one, and saying what came of it.

const DONE = {
  comment: () => "Your comment is kept. The slice's agents see it from their next turn.",
  release: (id) => `Released ${id}.`,
  withdraw: (id) => `Withdrew ${id}. No run takes it until you release it again.`,
  approve: (id, seen) => `Approved ${id} at ${seen.slice(0, 10)}.`,
  reject: (id, seen) => `Rejected ${id} at ${seen.slice(0, 10)}. Your reason is a criterion of the next attempt.`,
  answer: (id, _, text) => `You answered${id ? ` ${id}` : ""}: ${text.length > 200 ? `${text.slice(0, 200)}…` : text}`,
  amend: (id) => `Amended ${id}.`,
  close: (_, concern) => `Closed ${concern}.`,
  confirm: () => "Confirmed.",
  resume: () => "Resumed.",
  park: () => "Parked.",
};
const NEEDS_NO_RUN = ["comment", "withdraw", "close"];
const MAIN_ACTS = ["release", "approve", "answer", "confirm", "resume"];

// What came of the latest act on each slice, and on the run. It stays until it is dismissed.
const outcomes = new Map();
let isActing = false;
let selected = null; // the details that the panel shows

function tell(id, outcome) {
  outcomes.set(id, outcome);
  drawActs();
}

// Returns the error, if there is one. No other act is taken until the page shows what this one did.
async function perform(id, name, { text = "", seen = "", path = id ? `slices/${id}` : "run" }) {
  isActing = true;
  drawActs();
  try {
    const { outcome } = await ask(`${path}/${name}`, { text, seen });
    if (name === "approve" || name === "reject") pinned = null;
    await refresh().catch(() => {}); // the act was taken, and the next pulse tells of the trouble
    outcomes.set(id, { name, text: outcome || DONE[name](id, seen, text) });
  } catch (error) {
    if (error.isCutOff) error.message = "The board did not answer. Once it is back, see whether the act was taken.";
    return error;
  } finally {
    isActing = false;
    drawActs();
  }
}

// The second click of a double click may fall on whatever the first one has put there.
addEventListener(
  "click",
  (event) => event.detail > 1 && event.target.closest("button") && event.stopImmediatePropagation(),
  { capture: true },
);

// `aria-disabled`, since a button that is disabled loses the focus.
function actButton(name, place, onclick) {
  const attributes = { "data-act": name, "data-key": `${place} ${name}`, class: (place === "dialog" || MAIN_ACTS.includes(name)) && "main" };
  const node = html("button", attributes, capitalised(name));
  node.addEventListener("click", () => mayPress(name) && onclick());
  return node;
}

const mayPress = (name) => !isActing && Boolean(driver) && !(name === "approve" && isDiffMissing());
const isDiffMissing = () => !pinned || !fetched.has(byId("decision")?.dataset.commit);

async function act(id, name) {
  const takesText = ["comment", "approve", "reject"].includes(name);
  const text = takesText ? field.value : "";
  const error = await perform(id, name, { text, seen: pinned?.commit });
  if (error) return tell(id, { name, error });
  if (takesText && drafts.get(id) === text) drafts.delete(id);
  field.value = drafts.get(formSlice) ?? "";
  if (document.activeElement === document.body) document.querySelector("#outcome button, #notices button")?.focus();
}

function buttonsFor(id, names, place = "status") {
  const dialogs = {
    answer: () => answerDialog(id),
    amend: () => (id ? amendSliceDialog(id, selected) : amendMissionDialog()),
    confirm: confirmDialog,
    park: parkDialog,
  };
  const button = (name) =>
    actButton(name, `${place} ${id}`, () => {
      dialogOpener = `${place} ${id} ${name}`;
      (dialogs[name] ?? (() => act(id, name)))();
    });
  return html("span", { class: "buttons" }, names.map(button));
}

function closeButton(id, text, place) {
  return actButton("close", `${place} ${id}`, () => {
    dialogOpener = `${place} ${id} close`;
    closeDialog(id, text);
  });
}

// The form is never built again, so an update cannot disturb typing. Each slice keeps its own draft.
const field = html("textarea", { id: "note", rows: 2, "aria-label": "Comment, note or reason" });
const [outcomeArea, commitLine, buttonArea] = ["outcome", "vouching", "buttons"].map((id) => html("div", { id }));
const noticeArea = html("div", { id: "notices", role: "alert" });
let formSlice = "";

outcomeArea.role = "alert";
field.addEventListener("input", () => drafts.set(formSlice, field.value));
byId("panel").append(html("div", { id: "acts" }, outcomeArea, field, commitLine, buttonArea));
byId("status").after(noticeArea);

function offer(id, details) {
  const acts = details?.acts ?? [];
  selected = details;
  if (id !== formSlice) field.value = drafts.get((formSlice = id)) ?? "";
  field.hidden = acts.length === 0;
  field.placeholder = acts.includes("reject")
    ? "A comment, a note for Approve, or the reason for Reject"
    : "A comment, which reaches the agent's prompt";
  const commit = acts.includes("approve") && pinned?.commit;
  redraw(commitLine, commit, () => commit && faint("Approve and Reject apply to commit ", short(commit), ", shown above."));
  redraw(buttonArea, [id, acts], () => buttonsFor(id, acts, "panel"));
  drawActs();
}

function outcomeView([id, { name, text, error }]) {
  function dismiss() {
    outcomes.delete(id);
    drawActs();
    (route().id ? byId("details") : document.querySelector("#views [aria-current]")).focus();
  }
  const said = error
    ? [html("b", {}, `${capitalised(name)}${id && ` ${id}`}: `), error.message, reasonList(error.reasons ?? [])]
    : [html("span", { class: "prose" }, text), " ", !NEEDS_NO_RUN.includes(name) && howItGoesOn()];
  const button = html("button", { "data-key": `dismiss ${id}`, "aria-label": "Dismiss", onclick: dismiss }, "×");
  return html("div", { class: error ? "outcome notice" : "outcome" }, html("div", {}, said), button);
}

// The outcome of an act stands by its buttons. A refusal stays in view when its slice is closed.
function drawActs() {
  const open = route().id;
  const all = [...outcomes];
  const data = (shown) => [shown.map(([id, one]) => [id, one, one.error?.message]), driver, board?.run_state, board?.go_on];
  const here = all.filter(([id]) => id && id === open);
  const above = all.filter(([id, { name, error }]) => (!id || id !== open) && (!id || error || name === "answer"));
  redraw(outcomeArea, data(here), () => here.map(outcomeView));
  redraw(noticeArea, data(above), () => above.map(outcomeView));
  for (const button of document.querySelectorAll("[data-act]")) button.ariaDisabled = !mayPress(button.dataset.act);
}
