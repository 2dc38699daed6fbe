// An exported page reads everything from the snapshot inside it.

const snapshot = JSON.parse(byId("snapshot").textContent);
const detailsById = new Map(Object.entries(snapshot.details));

source = {
  async details(id) {
    if (!detailsById.has(id)) throw new Error(`There is no slice '${id}'.`);
    return detailsById.get(id);
  },
  diff: async (_, commit) => snapshot.diffs[commit],
};
byId("connection").textContent = `exported at step ${snapshot.board.status.step}`;
show(snapshot.board);
