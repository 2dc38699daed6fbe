// One column for each slice state and each stage.

const CARDS_AT_ONCE = 50;
const cardsShown = new Map();

function card(slice, selected, { flying, next }) {
  const waits = isFinished(slice) ? [] : slice.waits;
  const mark = slice.needs_you ? chip("waits for you", "await_user") : slice.decided && chip(slice.decided);
  const facts = [
    isFinished(slice) && slice.since && dated(slice.since),
    !isFinished(slice) && `${slice.lane} lane`,
    slice.priority !== 0 && `priority ${slice.priority}`,
    waits.length > 0 && `waits for ${waits.length > 2 ? counted(waits.length, "slice") : waits.join(", ")}`,
    slice.rejections > 0 && counted(slice.rejections, "rejection"),
    slice.comments > 0 && counted(slice.comments, "comment"),
  ].filter(Boolean);
  return html(
    "a",
    {
      class: flying.includes(slice.id) ? "card current" : "card",
      href: addressOf(slice.id, "columns"),
      "data-key": slice.id,
      "aria-current": slice.id === selected && "true",
    },
    html("code", {}, slice.id),
    html("span", { class: "title" }, slice.title),
    (mark || slice.id === next) && html("span", {}, mark || chip("next", "continue")),
    facts.length > 0 && html("span", { class: "faint" }, facts.join(" · ")),
  );
}

function drawColumn(column, state, slices, selected, marks) {
  const [heading, list] = column.children;
  const most = cardsShown.get(state) ?? CARDS_AT_ONCE;
  const shown = slices.filter((slice, place) => place < most || slice.id === selected);
  const left = slices.length - shown.length;
  function showMore(event) {
    event.preventDefault();
    cardsShown.set(state, most + 4 * CARDS_AT_ONCE);
    draw();
    list.children[most]?.focus();
  }
  column.classList.toggle("empty", slices.length === 0);
  column.classList.toggle("yours", slices.some((slice) => slice.needs_you));
  redraw(heading, slices.length, () => [words(state), " ", html("span", { class: "faint" }, String(slices.length))]);
  redraw(list, [shown, left, selected, marks], () => [
    shown.map((slice) => card(slice, selected, marks)),
    left > 0 && html("a", { class: "more", href: "#", "data-key": "+", onclick: showMore }, `Show more (${left} left)`),
  ]);
}

function drawColumns(board, matching, selected) {
  const area = byId("columns");
  const focused = area.contains(document.activeElement) && document.activeElement.dataset.key;
  redraw(area, board.columns, () =>
    board.columns.map((state) =>
      html("section", { class: "column", "data-tone": state }, html("h2"), html("div", { class: "cards" })),
    ),
  );
  const marks = { flying: board.status.in_flight.map((item) => item.slice), next: board.upcoming?.slice };
  const places = new Map([...board.queue, ...board.ready].map((id, place) => [id, place]));
  const placeOf = ({ id }) => (id === marks.next ? -1 : (places.get(id) ?? places.size));
  const inOrder = (a, b) =>
    b.needs_you - a.needs_you || (isFinished(a) ? b.since - a.since : placeOf(a) - placeOf(b) || b.priority - a.priority);
  board.columns.forEach((state, place) => {
    const slices = matching.filter((slice) => slice.state === state).sort(inOrder);
    drawColumn(area.children[place], state, slices, selected, marks);
  });
  if (focused && !area.contains(document.activeElement)) cardOf(focused)?.focus(); // it moved to another column
}

const cardOf = (id) => document.querySelector(`main > :not([hidden]) [data-key="${CSS.escape(id)}"]`);

byId("columns").addEventListener("keydown", (event) => {
  const step = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] }[event.key];
  const lists = [...document.querySelectorAll(".column:not(.empty) .cards")];
  const from = event.target.parentElement;
  if (!step || event.altKey || event.metaKey || !lists.includes(from)) return;
  event.preventDefault();
  const cards = lists[lists.indexOf(from) + step[0]]?.children ?? [];
  cards[Math.min([...from.children].indexOf(event.target) + step[1], cards.length - 1)]?.focus();
});
