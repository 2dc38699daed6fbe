// An exported page reads everything from the snapshot inside it.

const snapshot = JSON.parse(byId("snapshot").textContent);
const detailsById = new Map(Object.entries(snapshot.details));
const made = new Date(snapshot.made * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "long" });

source = {
  async details(id) {
    if (!detailsById.has(id)) throw new Error(`There is no slice '${id}'.`);
    return detailsById.get(id);
  },
  diff: async (_, commit) => snapshot.diffs[commit],
  fileBody: () => Promise.reject(new Error("Left out to keep this file small.")),
};
byId("connection").textContent = `Exported ${made}, at step ${snapshot.board.status.step}`;
show(snapshot.board);
