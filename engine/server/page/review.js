// The queue of candidates, the evidence for the selected one, and the keys that decide it.

import { api } from "./api.js";
import { byId, el, fill, pathItem, percent, state, toast } from "./dom.js";
import { drawGraph } from "./graph.js";

const PAGE = 100;
const [view, filters, queue, detail] = ["review", "filters", "queue", "detail"].map(byId);
const decided = [];
let rows = [];
let selected = 0;
let hasMore = false;
let lastAction = Promise.resolve();

const fact = (row) => [el("b", {}, row.head_name), " ", el("span", { class: "relation" }, row.relation), " ", el("b", {}, row.tail_name)];
const chosenFilters = () => [...new FormData(filters)].filter(([, value]) => value.trim());

/** Keys can be pressed faster than the server answers, so actions take turns. */
function inTurn(action) {
  lastAction = lastAction.then(action).catch((error) => toast(error.message));
}

async function fetchPage(offset) {
  const page = await api(`candidates?${new URLSearchParams([...chosenFilters(), ["limit", PAGE], ["offset", offset]])}`);
  hasMore = page.length === PAGE;
  return page;
}

function listed() {
  if (rows.length) {
    return rows.map((row, place) =>
      el("div", { class: "candidate", role: "option", id: row.id, "aria-selected": place === selected, click: () => select(place) },
        el("span", {}, fact(row)),
        el("span", { class: "chance" }, percent(row.probability), el("progress", { value: row.probability }))));
  }
  return chosenFilters().length
    ? state("No candidate matches", "Try fewer filters.")
    : state("Nothing to review", "Run ", el("code", {}, "engine complete"), " to find candidates.");
}

async function redraw(place) {
  await fill(queue, async () => listed());
  select(place);
}

function select(place) {
  selected = Math.max(0, Math.min(place, rows.length - 1));
  [...queue.children].forEach((item, at) => item.id && item.setAttribute("aria-selected", at === selected));
  const row = rows[selected];
  if (!row) return fill(detail, async () => []);
  queue.setAttribute("aria-activedescendant", row.id);
  byId(row.id)?.scrollIntoView({ block: "nearest" });
  const evidence = el("div");
  fill(detail, async () => [
    el("h1", {}, fact(row)),
    el("p", { class: "muted" }, `${percent(row.probability)} likely`, (row.head !== row.head_name || row.tail !== row.tail_name) && ` · ${row.head} → ${row.tail}`),
    el("div", { class: "row" },
      el("button", { class: "accept", click: () => decide("accept") }, "Accept", el("kbd", {}, "A")),
      el("button", { class: "reject", click: () => decide("reject") }, "Reject", el("kbd", {}, "R")),
      el("button", { click: () => select(selected + 1) }, "Next", el("kbd", {}, "J"))),
    evidence,
  ]);
  fill(evidence, () => evidenceFor(row), "Looking for evidence…");
  if (hasMore && selected > rows.length - 10) inTurn(loadMore);
}

async function evidenceFor({ head, head_name, relation, tail, tail_name }) {
  const { evidence } = await api("explain", { head, relation, tail, scored: false });
  const guess = { edges: [[head, relation, tail]], nodes: [{ key: head, name: head_name }, { key: tail, name: tail_name }] };
  const paths = evidence.filter((one) => one.edges.length);
  return [drawGraph(paths, detail.clientWidth - 42, guess), el("ul", {}, evidence.map(pathItem))];
}

async function loadMore() {
  if (!hasMore || selected <= rows.length - 10 && queue.scrollTop + 2 * queue.clientHeight < queue.scrollHeight) return;
  const known = new Set(rows.map((row) => row.id));
  rows.push(...(await fetchPage(rows.length)).filter((row) => !known.has(row.id)));
  await fill(queue, async () => listed());
}

/** The row goes at once, so that the next key press is about the row that is then on show. */
function decide(verdict) {
  const [place, row] = [selected, rows[selected]];
  if (!row) return;
  rows.splice(place, 1);
  redraw(place);
  inTurn(async () => {
    await api(`review/${verdict}`, { ids: [row.id] }).catch((error) => {
      putBack(row);
      throw error;
    });
    decided.push(row);
    byId("undo").disabled = false;
    toast(`${verdict === "accept" ? "Accepted" : "Rejected"} ${row.head_name} ${row.relation} ${row.tail_name}`);
  });
}

function putBack(row) {
  rows = rows.filter((other) => other.id !== row.id);
  const place = rows.filter((other) => other.probability > row.probability).length;
  rows.splice(place, 0, row);
  redraw(place);
}

function undo() {
  inTurn(async () => {
    if (!decided.length) return;
    await api("review/revert", { ids: [decided.at(-1).id] });
    putBack(decided.pop());
    byId("undo").disabled = !decided.length;
    toast("Undone");
  });
}

export function showReview() {
  inTurn(async () => {
    [rows, selected] = [[], 0];
    await fill(queue, async () => ((rows = await fetchPage(0)), listed()), "Loading…");
    select(0);
  });
}

export function offerFilters({ relations, labels }) {
  for (const [menu, names] of [[filters.relation, relations], [filters.label, labels]]) {
    menu.replaceChildren(menu.firstChild, ...names.map((name) => el("option", { value: name }, name)));
  }
}

const KEYS = {
  j: () => select(selected + 1),
  arrowdown: () => select(selected + 1),
  k: () => select(selected - 1),
  arrowup: () => select(selected - 1),
  a: (event) => event.repeat || decide("accept"),
  r: (event) => event.repeat || decide("reject"),
  u: (event) => event.repeat || undo(),
};

addEventListener("keydown", (event) => {
  const action = KEYS[event.key?.toLowerCase()];
  if (!action || view.hidden || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  event.preventDefault();
  action(event);
});
filters.addEventListener("change", () => (queue.focus(), showReview()));
filters.addEventListener("submit", (event) => event.preventDefault());
queue.addEventListener("scroll", () => inTurn(loadMore));
byId("undo").addEventListener("click", undo);
