// A served page asks the server for the latest step, and offers a person's acts.

const POLL_MS = 500;
const GONE = "The board does not answer. If it was stopped, run `fsm board` and open the address that it prints.";

async function ask(path, text) {
  const request = { headers: { "X-Fsm-Token": sessionStorage.getItem("token") ?? "" } };
  if (text !== undefined) Object.assign(request, { method: "POST", body: text });
  const response = await fetch(`/api/${path}`, request).catch(() => Promise.reject(new Error(GONE)));
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { reasons: answer.reasons });
  return answer;
}

// The form is never built again, so an update cannot disturb typing. Each slice keeps its own draft.
const drafts = new Map();
const field = html("textarea", { rows: 2, "aria-label": "Comment, note or reason" });
const buttons = html("div", { class: "buttons" });
const outcome = html("div", { id: "outcome", role: "alert" });
let formSlice = "";
let isActing = false;

field.addEventListener("input", () => drafts.set(formSlice, field.value));
byId("panel").append(html("div", { id: "acts" }, outcome, field, buttons));

async function act(id, name) {
  if (isActing) return;
  isActing = true;
  const text = field.value;
  try {
    await ask(`slices/${id}/${name}`, text);
    if (name !== "release" && drafts.get(id) === text) drafts.delete(id);
    field.value = drafts.get(formSlice) ?? "";
    outcome.replaceChildren();
  } catch (error) {
    outcome.replaceChildren(errorNotice(error));
  }
  isActing = false;
  await refresh();
}

function offer(id, acts) {
  if (id !== formSlice) {
    formSlice = id;
    field.value = drafts.get(id) ?? "";
    outcome.replaceChildren();
  }
  field.hidden = acts.length === 0;
  field.placeholder = acts.includes("reject")
    ? "A comment, a note for Approve, or the reason for Reject"
    : "A comment, which reaches the agent's prompt";
  redraw(buttons, [id, acts], () =>
    acts.map((name) => html("button", { "data-key": name, onclick: () => act(id, name) }, capitalised(name))),
  );
}

async function enter() {
  const ticket = location.hash.match(/^#ticket=(.*)/)?.[1];
  if (!ticket) return;
  history.replaceState(null, "", "/");
  // If the ticket is spent, the next request says so, unless this tab has entered before.
  await ask("enter", ticket).then(({ token }) => sessionStorage.setItem("token", token), () => {});
}

async function catchUp() {
  let trouble = null;
  try {
    await enter();
    const wasCutOff = byId("trouble").hasChildNodes();
    if ((await ask("step")) !== board?.status.step || wasCutOff) await show(await ask("board"));
  } catch (error) {
    trouble = error;
  }
  redraw(byId("trouble"), trouble?.message ?? "", () => trouble && errorNotice(trouble));
  redraw(byId("connection"), !trouble, () => (trouble ? chip("offline", "fail") : chip("live", "pass")));
}

let refreshed = Promise.resolve();
const refresh = () => (refreshed = refreshed.then(catchUp)); // one at a time, so an older board never wins

async function follow() {
  await refresh();
  setTimeout(follow, POLL_MS);
}

source = { details: (id) => ask(`slices/${id}`), diff: (id, commit) => ask(`slices/${id}/diffs/${commit}`), offer };
follow();
