import { api } from "./api.js";
import { byId, el, fill, pathItem, state } from "./dom.js";
import { drawGraph } from "./graph.js";

const [form, answer] = ["question", "answer"].map(byId);

async function answered(question) {
  const { answers, paths, refusal, sources, truncated } = await api("ask", { question });
  if (refusal) return state("No answer", refusal.message);
  const width = Math.min(answer.clientWidth - 42, 900);
  const drawn = paths.slice(0, width < 520 ? 3 : 8);
  return [
    el("h1", {}, answers.map((one) => one.name).join(", "), truncated && " and more"),
    drawGraph(drawn, width),
    drawn.length < paths.length && el("p", { class: "muted" }, `${drawn.length} of ${paths.length} paths are drawn.`),
    el("ul", {}, paths.map(pathItem)),
    sources.length > 0 && el("h2", {}, "Sources"),
    el("ul", {}, sources.map((one) => el("li", {}, el("b", {}, one.document ?? one.label), " ", one.text))),
  ];
}

export function showAsk() {
  if (!answer.firstChild) answer.append(state("Ask a question", "Every answer comes with a path that exists in the graph."));
  form.question.focus();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const question = form.question.value;
  fill(answer, () => answered(question), "Following paths…");
});
