// Both lifecycles, with marks where the run and each slice in flight stand.

// A state, with the states inside it, the way on below it and its other moves beside it.
function stateView({ name, role, about, moves, states }, placed) {
  const exit = ({ label, to }) => html("li", {}, `${label.join(", ")} → `, html("b", {}, to));
  const exits = html("ul", { class: "exits" }, moves.filter((move) => !move.is_main).map(exit));
  if (states.length > 0) {
    const inner = states.map((state) => stateView(state, placed));
    return html("section", {}, html("div", { class: "step" }, html("h3", {}, name), exits), inner);
  }
  const ids = placed(name);
  const box = html(
    "div",
    { class: "state", "data-name": name, "aria-current": ids && "true" },
    html("b", {}, name),
    role && html("small", {}, ` ${role}`),
    about.map((line) => html("div", {}, html("small", {}, line))),
    ids && html("div", {}, ids.map((id) => [sliceLink(id), " "])),
  );
  const onward = moves.find((move) => move.is_main);
  const arrow = html("p", { class: onward && "onward" }, onward?.label.join(" "));
  return [html("div", { class: "step" }, box, exits), arrow];
}

function drawWorkflow({ status, run_state, slices, lifecycles }) {
  const flying = slices.filter(({ id }) => status.in_flight.some((item) => item.slice === id));
  const slicesIn = (name) => {
    const ids = flying.filter(({ state }) => state === name).map(({ id }) => id);
    return ids.length > 0 && ids;
  };
  redraw(byId("workflow"), [lifecycles, run_state, flying], () => [
    stateView(lifecycles.workflow, (name) => name === run_state && []),
    stateView(lifecycles.slice, slicesIn),
  ]);
}
