// A served page follows the journal, and says so when it cannot.

const POLL_MS = 500;
const PATIENCE_MS = 5000; // a suspended server takes a connection and never answers

let refreshed = Promise.resolve();
let refreshesDue = 0;
let loadingTrouble = null;

// One at a time, so an older board never wins.
function refresh() {
  refreshesDue++;
  const done = refreshed.then(async () => show(await ask("board")));
  refreshed = done.then(() => (loadingTrouble = null), (error) => (loadingTrouble = error)).then(() => refreshesDue--);
  return done;
}

// It never waits for a refresh, so it notices a server that hangs in the middle of one.
async function follow() {
  const pulse = await askOnceIn("pulse", { patience: PATIENCE_MS }).catch((error) => error);
  const isCutOff = pulse instanceof Error;
  const [before, trouble] = [driver, isCutOff ? pulse : loadingTrouble];
  driver = isCutOff ? "" : pulse.driver;
  const isBehind = pulse.mark !== board?.mark || loadingTrouble;
  if (!isCutOff && (driver !== before || (isBehind && refreshesDue === 0))) refresh();
  if (driver !== before) draw();
  document.body.classList.toggle("cut-off", isCutOff);
  redraw(byId("trouble"), trouble?.message ?? "", () => trouble && errorNotice(trouble));
  redraw(byId("connection"), isCutOff, () => (isCutOff ? chip("not connected", "fail") : chip("connected", "pass")));
  setTimeout(follow, POLL_MS);
}

source = {
  details: (id) => ask(`slices/${id}`),
  diff: (id, commit) => ask(`slices/${id}/diffs/${commit}`),
  fileBody: (id, commit, place) => ask(`slices/${id}/diffs/${commit}/${place}`),
  buttons: buttonsFor,
  closeButton,
  drawn: drawActs,
  offer,
};
follow();
