// Draws a few paths: left to right, or top to bottom where the page is narrow.

import { el } from "./dom.js";

const NODE_HEIGHT = 28;
const LETTER = 7.4;
const GUTTER = 84; // left of an upright drawing, for the edges that go from end to end
let drawings = 0;
const cut = (text, most) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);

function layOut(paths, upright, width, gutter) {
  const nodes = new Map();
  for (const path of paths) {
    path.nodes.forEach(({ key, name }, step) => {
      const depth = step / (path.nodes.length - 1);
      if (!nodes.has(key)) nodes.set(key, { key, name, depth });
    });
  }
  const all = [...nodes.values()];
  const ends = Map.groupBy(all.filter((node) => node.depth % 1 === 0), (node) => node.depth);
  // Nodes in the middle of one path share a lane, so that no edge passes through another's node.
  let lanes = 0;
  for (const path of paths) {
    const fresh = path.nodes.map(({ key }) => nodes.get(key)).filter((node) => node.depth % 1 && !("lane" in node));
    fresh.forEach((node) => (node.lane = lanes));
    lanes += fresh.length > 0;
  }
  // Answers come in the order of the lanes that lead to them, so that their edges do not cross.
  const laneBefore = (end) => nodes.get(paths.find((path) => path.nodes.at(-1).key === end.key).nodes.at(-2).key).lane ?? -1;
  ends.get(1)?.sort((a, b) => laneBefore(a) - laneBefore(b));
  const rows = Math.max(lanes, ...[...ends.values()].map((group) => group.length));
  const hops = Math.max(...paths.map((path) => path.edges.length));
  const height = upright ? 105 * hops + 40 : 62 * rows + 20;
  const letters = Math.max(6, Math.min(22, Math.floor((upright ? (width - gutter) / rows - 22 : (0.5 * width) / (hops + 1)) / LETTER)));
  const margin = upright ? 20 : (letters * LETTER) / 2 + 14;
  for (const node of all) {
    const group = ends.get(node.depth);
    const across = group ? (group.indexOf(node) + 0.5) / group.length : (node.lane + 0.5) / lanes;
    const along = margin + node.depth * ((upright ? height : width) - 2 * margin);
    [node.x, node.y] = upright ? [gutter + across * (width - gutter), along] : [along, across * height];
    node.label = cut(node.name, letters);
    node.width = [...node.label].length * LETTER + 20;
  }
  return { nodes, height };
}

/** Where a line from a node's centre towards a point leaves its box. */
function border(node, x, y) {
  const [dx, dy] = [x - node.x, y - node.y];
  const share = Math.min((node.width / 2 + 2) / Math.abs(dx), (NODE_HEIGHT / 2 + 2) / Math.abs(dy));
  return [node.x + dx * share, node.y + dy * share];
}

const overlap = (a, b) => Math.abs(a.x - b.x) < (a.width + b.width) / 2 && Math.abs(a.y - b.y) < (a.height + b.height) / 2;

/** The line, and its label at the first spot along it that is clear of the boxes in `taken`. */
function drawEdge(from, to, relation, bend, isGuess, taken) {
  const [x, y] = [(from.x + to.x) / 2 + bend[0], (from.y + to.y) / 2 + bend[1]];
  const [start, end] = [border(from, x, y), border(to, x, y)];
  const label = cut(relation.split(/[/#]/).at(-1), 20);
  const width = LETTER * label.length;
  const spots = [0.5, 0.3, 0.7, 0.2, 0.8].map((t) => {
    const along = (axis) => (1 - t) ** 2 * start[axis] + 2 * t * (1 - t) * [x, y][axis] + t ** 2 * end[axis];
    return { x: Math.max(along(0), width / 2), y: along(1), width, height: 12 };
  });
  const spot = spots.find((one) => !taken.some((other) => overlap(one, other))) ?? spots[0];
  taken.push(spot);
  const guess = isGuess ? " guess" : "";
  return {
    line: el("g", { class: `edge${guess}` }, el("path", { d: `M${start} Q${x},${y} ${end}` })),
    label: el("text", { class: `label${guess}`, x: spot.x, y: spot.y }, el("title", {}, relation), label),
  };
}

/** `guess` is a path of one edge that the graph does not have. */
export function drawGraph(paths, width, guess) {
  const upright = width < 520;
  const room = guess && paths.length ? 56 : 0;
  const { nodes, height } = layOut(guess ? [guess, ...paths] : paths, upright, width, room && upright ? GUTTER : 0);
  const taken = [...nodes.values()].map((node) => ({ ...node, height: NODE_HEIGHT }));
  const edges = new Map(paths.flatMap((path) => path.edges).map((edge) => [JSON.stringify(edge), edge]));
  const drawn = new Map();
  const draw = ([head, relation, tail], isGuess) => {
    const pair = JSON.stringify([head, tail].sort());
    const before = drawn.get(pair) ?? 0;
    drawn.set(pair, before + 1);
    // Edges between the same nodes bow apart, and those from end to end go round the other paths.
    const spans = room && nodes.get(head).depth % 1 === 0 && nodes.get(tail).depth % 1 === 0;
    const around = upright ? 64 * before - width : (height + 10 - 44 * (before >> 1)) * (before % 2 ? 1 : -1);
    const bow = head === tail ? 60 : spans ? around : 26 * Math.ceil(before / 2) * (-1) ** before;
    return drawEdge(nodes.get(head), nodes.get(tail), isGuess ? `${relation} ?` : relation, upright ? [bow, 0] : [0, bow], isGuess, taken);
  };
  const parts = [...(guess ? [draw(guess.edges[0], true)] : []), ...[...edges.values()].map((edge) => draw(edge, false))];
  const top = upright ? 0 : room / 2;
  const arrow = `arrow${drawings++}`; // a marker in a hidden view draws nothing, so each drawing has its own
  return el("svg", { class: "graph", style: `--arrow: url(#${arrow})`, width, viewBox: `0 ${-top} ${width} ${height + 2 * top}`, role: "img", "aria-label": "The paths listed below" },
    el("marker", { id: arrow, viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 9, markerHeight: 9, markerUnits: "userSpaceOnUse", orient: "auto" },
      el("path", { d: "M0 0L8 4L0 8z" })),
    parts.map((part) => part.line),
    parts.map((part) => part.label),
    [...nodes.values()].map((node) =>
      el("g", { class: node.depth % 1 ? "node" : "node end" },
        el("title", {}, `${node.name} (${node.key})`),
        el("rect", { x: node.x - node.width / 2, y: node.y - NODE_HEIGHT / 2, width: node.width, height: NODE_HEIGHT, rx: 14 }),
        el("text", { x: node.x, y: node.y }, node.label))));
}
