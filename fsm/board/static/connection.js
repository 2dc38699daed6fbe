// Asking the server, and getting in.

const GONE =
  "Not connected: the board does not answer, so this page may be out of date. If `fsm board` is suspended, type `fg` " +
  "in its terminal. If it has ended, run `fsm board` and open the address that it prints.";

async function ask(path, { text, seen = "", patience } = {}) {
  const request = { headers: { "X-Fsm-Token": sessionStorage.getItem("token") ?? "", "X-Fsm-Seen": seen } };
  if (text !== undefined) Object.assign(request, { method: "POST", body: text });
  if (patience) request.signal = AbortSignal.timeout(patience);
  const cutOff = () => Promise.reject(Object.assign(new Error(GONE), { isCutOff: true }));
  const response = await fetch(`/api/${path}`, request).catch(cutOff);
  const answer = await response.json().catch(cutOff);
  if (response.ok) return answer;
  throw Object.assign(new Error(answer.error), { reasons: answer.reasons, isLockedOut: response.status === 401 });
}

// A new tab gets the token from one that is in. Unlike a cookie, the channel is bound to the port, and unlike
// `localStorage` it leaves nothing on disk.
const otherTabs = new BroadcastChannel("fsm board");
const TABS_ANSWER_MS = 1000;
let isLetIn = false;
let onToken = null;

otherTabs.addEventListener("message", ({ data }) => {
  if (data.token) onToken?.(data.token);
  else if (isLetIn) otherTabs.postMessage({ token: sessionStorage.getItem("token") });
});

async function borrowToken() {
  const token = await new Promise((resolve) => {
    onToken = resolve;
    otherTabs.postMessage({});
    setTimeout(resolve, TABS_ANSWER_MS);
  });
  if (token) sessionStorage.setItem("token", token);
}

async function askOnceIn(path, options) {
  const ticket = location.hash.match(/^#ticket=(.*)/)?.[1];
  if (ticket) {
    history.replaceState(null, "", "/");
    // If the ticket is spent, the next request says so, unless this browser has entered before.
    await ask("enter", { text: ticket, ...options }).then(({ token }) => sessionStorage.setItem("token", token), () => {});
  }
  const answer = await ask(path, options).catch(async (error) => {
    if (!error.isLockedOut) throw error;
    isLetIn = false;
    await borrowToken();
    return ask(path, options);
  });
  isLetIn = true;
  return answer;
}
