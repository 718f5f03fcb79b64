// The latest answers that Kafka has, and the latest skips. Each can be undone.

import { answerName, byId, element, messageText } from "../dom.js";

const KEPT = 10;
const SHOWN_CHARACTERS = 200;

let answers = []; // a skip has no label
let total = 0;
let waiting = 0;

export const latest = () => answers[0];
export const has = (answer) => answers.includes(answer);
export const ids = () => answers.map((each) => each.id);

export function add(answer, undo) {
  answers = [{ ...answer, text: answer.text.slice(0, SHOWN_CHARACTERS), undo }, ...answers].slice(0, KEPT);
  total += answer.label !== null;
  list();
}

export function remove(answer) {
  answers = answers.filter((each) => each !== answer);
  total -= answer.label !== null;
  list();
}

export function forgetTexts(erasedIds) {
  const erased = answers.filter((each) => each.text !== null && erasedIds.includes(each.id));
  for (const answer of erased) answer.text = null;
  if (erased.length) list();
}

export function render(nowWaiting) {
  waiting = nowWaiting;
  byId("counts").textContent = `${total} saved · ${waiting.toLocaleString("en")} waiting`;
}

function list() {
  byId("no-answers").hidden = answers.length > 0;
  byId("answers").replaceChildren(...answers.map(row));
  render(waiting);
}

function row(answer, place) {
  const key = place === 0 && element("kbd", { "aria-hidden": "true" }, "U");
  const isErased = answer.text === null;
  return element(
    "li",
    {},
    answer.label === null ? element("em", {}, "Skipped") : element("strong", {}, answerName(answer.label)),
    element("div", { class: "muted" }, isErased ? "Erased" : messageText(answer.text)),
    !isErased && element("button", { type: "button", class: "quiet", click: () => answer.undo(answer) }, "Undo ", key),
  );
}
