// Overview: is it right, how much is automated, and what changed.

import { call } from "../api.js";
import { ago, byId, count, element, percent } from "../dom.js";
import { changes } from "./changes.js";
import { curve } from "./curve.js";

const FIGURES_EVERY_MS = 5000;
const CHANGES_EVERY_MS = 60_000;

let figuresAt = 0;
let changesAt = 0;
let erasures;

export function update(status, isNew) {
  const hasErased = status.erasures !== erasures;
  erasures = status.erasures;
  if (hasErased) byId("changes").replaceChildren();
  if (document.hidden) return;
  if (isNew || Date.now() - figuresAt > FIGURES_EVERY_MS) showFigures(status);
  if (isNew || hasErased || Date.now() - changesAt > CHANGES_EVERY_MS) showChanges();
}

async function showFigures(status) {
  figuresAt = Date.now();
  try {
    const figures = await call("overview");
    byId("figures").replaceChildren(...tiles(figures, status));
    byId("curve").replaceChildren(...curve(figures, byId("curve").clientWidth));
    byId("overview-error").hidden = true;
  } catch (error) {
    Object.assign(byId("overview-error"), { textContent: error.message, hidden: false });
  }
}

async function showChanges() {
  changesAt = Date.now();
  const since = byId("since").value;
  byId("period").textContent ||= "Reading Kafka…";
  let text, cards;
  try {
    const found = await call(`diagnosis?since=${since}`, null, { signal: null });
    const before = `${count(found.messages_before, "message")} and ${count(found.labels_before, "label")}`;
    text = `${count(found.messages, "message")} and ${count(found.labels, "label")}, beside ${before} in the same time before.`;
    if (found.unfamiliar) text += ` Unfamiliar messages: ${found.unfamiliar}, beside ${found.unfamiliar_before}.`;
    cards = changes(found);
  } catch (error) {
    [text, cards] = [error.message, []];
    changesAt -= CHANGES_EVERY_MS - FIGURES_EVERY_MS;
  }
  if (since !== byId("since").value) return;
  byId("period").textContent = text;
  byId("changes").replaceChildren(...cards);
}

function tiles(figures, status) {
  const share = (value) => (value === null ? "–" : percent(value, 1));
  const examples = status.classes.reduce((sum, each) => sum + each.examples, 0);
  const classes = status.classes.length === 1 ? "1 class" : `${status.classes.length} classes`;
  const drift = figures.last_drift_time ? `Drift was last found ${ago(figures.last_drift_time)}.` : "No drift was found.";
  return [
    tile("Right, of all messages", share(figures.accuracy), accuracyNote(figures)),
    tile("Automated", share(figures.coverage), coverageNote(figures)),
    tile("Right, when automated", share(figures.certain_accuracy), precisionNote(figures)),
    tile("Labels learnt", examples.toLocaleString("en"), `In ${classes}. ${drift}`),
  ];
}

function accuracyNote({ accuracy, accuracy_margin, scored_labels, has_only_corrections, corrected }) {
  if (has_only_corrections && corrected !== null) return `The latest labels are all corrections, of ${percent(corrected, 1)} of messages. Answer some in Review to tell.`;
  if (accuracy === null) return "Too few predictions have a label to tell. Answer some in Review.";
  return `Give or take ${(100 * accuracy_margin).toFixed(1)} points, from ${count(scored_labels, "label")}.`;
}

function coverageNote({ coverage, unfamiliar }) {
  if (coverage === null) return "No message has been predicted yet.";
  const rest = "The rest are uncertain, and go to a person.";
  return unfamiliar ? `${rest} ${percent(unfamiliar, 1)} of messages are unfamiliar.` : rest;
}

function precisionNote({ certain_accuracy, certain_labels, target }) {
  const aim = target ? ` The target is ${percent(target, 1)}.` : "";
  return (certain_accuracy === null ? "Too few certain predictions have a label to tell." : `From ${count(certain_labels, "label")}.`) + aim;
}

function tile(title, figure, note) {
  return element("div", { class: "card" }, element("h2", {}, title), element("p", { class: "figure" }, figure), element("p", { class: "muted" }, note));
}

byId("since").addEventListener("change", () => {
  byId("period").textContent = "";
  byId("changes").replaceChildren();
  showChanges();
});
