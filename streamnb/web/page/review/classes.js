// The question that is being asked, with its classes or tags on the number keys.

import { answerName, bar, byId, className, element, isolated, percent } from "../dom.js";
import * as search from "./search.js";
import * as turns from "./turns.js";

const KEYS = 9;
const ADDED_FOR_MS = 60_000;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

let outputs = [];
let added = []; // classes that were just made, which the model may not have yet
let output = null;
let shares = new Map();
let keyed = [];
let ticked = null; // the tags that are on, or null if the question takes one class
let answer;

export function know(status) {
  outputs = status.outputs;
  added = added.filter((each) => Date.now() - each.time < ADDED_FOR_MS);
}

export const add = (name, label) => added.push(...[label].flat().map((each) => ({ name, label: each, time: Date.now() })));
export const remove = (name, label) => (added = added.filter((each) => each.name !== name || ![label].flat().includes(each.label)));
export const press = (number) => number <= keyed.length && choose(keyed[number - 1]);
export const hasTags = () => ticked !== null;
export const saveTags = () => ticked && answer([...ticked].sort(byName));

// The keys keep their meaning for as long as a question is shown, whatever the model learns.
// `onAnswer` says whether it has taken the answer.
export function offer(questions, onAnswer) {
  const question = questions?.[0];
  answer = onAnswer;
  output = question && outputs.find((each) => each.name === question.output);
  // JavaScript lists names that are numbers first, so the server's order cannot be relied on.
  shares = new Map(Object.entries(question?.probabilities ?? {}).sort((a, b) => b[1] - a[1]));
  const own = added.filter((each) => each.name === question?.output).map((each) => each.label);
  const names = [...new Set([...(output?.classes ?? []).map((each) => each.label), ...own, ...shares.keys()])].sort(byName);
  if (question?.audit) shares.clear();
  ticked = output?.is_tags ? new Set(question.audit ? [] : question.labels) : null;
  const proposed = question?.audit ? [] : [question?.teacher?.label ?? []].flat();
  // While all classes have a key, each keeps the same one from message to message.
  keyed = names.length <= KEYS ? names : [...new Set([...(ticked ?? []), ...shares.keys(), ...proposed])];
  byId("choices").replaceChildren(...keyed.map(button));
  byId("question").replaceChildren(...(question ? heading(questions) : []));
  byId("hint").textContent = question ? hint(question, names.length) : "";
  byId("teacher").replaceChildren(...(question?.teacher && !question.audit ? teacher(question.teacher) : []));
  byId("save-tags").hidden = !ticked;
  search.offer(question && { names, describe, takesNew: output?.takes_new_classes, noun: ticked ? "tag" : "class", isOnlyWay: !keyed.length, choose, saveTags });
}

const describe = (label) => output?.classes.find((each) => each.label === label)?.description;

function choose(label) {
  if (!ticked) return answer(label);
  if (!turns.isIdle()) return false;
  if (!ticked.delete(label)) ticked.add(label);
  if (!keyed.includes(label)) byId("choices").append(button(label, keyed.push(label) - 1));
  byId("choices").children[keyed.indexOf(label)].ariaPressed = ticked.has(label);
  return true;
}

function heading(questions) {
  if (outputs.length < 2) return [];
  const [title, ...later] = questions.map((question) => outputs.find((each) => each.name === question.output)?.title ?? question.output);
  return [isolated(title), later.length ? element("span", { class: "muted" }, " then ", isolated(later.join(", "))) : ""];
}

function hint({ audit }, classes) {
  const how = ticked ? "Tick every tag that applies, or none, and save. " : "";
  if (audit) return `${how}This one measures the model, so its guess is hidden.`;
  if (ticked || classes > 1) return how;
  return classes ? "The model knows one class. It can start to choose once it has two." : "The model has no classes yet. Name the first one below.";
}

function teacher({ source, label }) {
  return [isolated(source), ...(label === null ? [" found that none of these fits."] : [" answered ", element("strong", {}, answerName(label)), "."])];
}

function button(label, at) {
  const share = shares.get(label);
  const hasShare = share !== undefined;
  const node = element(
    "button",
    { type: "button", class: "choice", click: () => choose(label) },
    at < KEYS ? element("kbd", { "aria-hidden": "true" }, String(at + 1)) : element("span", {}),
    element("span", { class: "label" }, className(label), describe(label) && element("bdi", { class: "muted" }, describe(label))),
    hasShare && bar(share),
    hasShare && element("span", { class: "number" }, percent(share)),
  );
  node.classList.toggle("likeliest", !ticked && label === shares.keys().next().value);
  node.ariaKeyShortcuts = at < KEYS ? at + 1 : null;
  node.ariaPressed = ticked && ticked.has(label);
  return node;
}

byId("save-tags").addEventListener("click", saveTags);
