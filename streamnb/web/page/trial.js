// Try it: a text, the model's answer, and why.

import { call } from "./api.js";
import { answerName, bar, byId, className, element, messageText, percent } from "./dom.js";

const PAUSE_MS = 150;

let timer;
let latest = 0;
let shownVersion;
let tenant;

export function update(status, isNew) {
  if (isNew) byId("trial").focus();
  const isStale = status.model_version !== shownVersion || status.tenant !== tenant;
  [shownVersion, tenant] = [status.model_version, status.tenant];
  byId("untaught").hidden = status.outputs.some((each) => each.examples);
  if (isStale) ask();
}

async function ask() {
  const text = byId("trial").value;
  const number = ++latest;
  let parts = [];
  try {
    if (text.trim()) parts = (await call("explain", { text, tenant })).flatMap((answer) => verdict(text, answer));
  } catch (error) {
    parts = [element("p", { class: "error" }, error.message)];
    shownVersion = undefined;
  }
  if (number !== latest) return;
  byId("verdict").replaceChildren(...parts);
  byId("verdict").hidden = !parts.length;
}

function verdict(text, answer) {
  const chosen = answer.labels ?? answer.label;
  if (chosen === null) return [];
  const badge = element("span", { class: `badge ${answer.uncertain ? "doubt" : "sure"}` }, answer.uncertain ? "Uncertain" : "Certain");
  const parts = [
    element("h2", { class: "answer" }, answer.output && element("span", { class: "muted" }, answer.output), answerName(chosen), badge),
    shares(Object.entries(answer.probabilities).map(([label, share]) => [label, share, percent(share, 1)])),
  ];
  const strongest = answer.explanation[0]?.weight;
  if (answer.labels) return parts;
  if (!strongest) return [...parts, element("p", { class: "muted" }, "No word that the model knows speaks for this answer.")];
  return [
    ...parts,
    element("h3", {}, "Why"),
    element("div", { class: "text" }, messageText(text, answer.marks)),
    shares(answer.explanation.map(({ feature, weight }) => [feature, weight / strongest, `+${weight.toFixed(2)}`]), "evidence"),
    element("p", { class: "muted" }, "What each adds to the log-odds of the answer over the runner-up."),
  ];
}

function shares(rows, kind = "") {
  const cells = rows.flatMap(([name, share, figure]) => [element("span", {}, className(name)), bar(share), element("span", { class: "number" }, figure)]);
  return element("div", { class: `shares ${kind}` }, ...cells);
}

byId("trial").addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(ask, PAUSE_MS);
});
