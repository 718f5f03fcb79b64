// The search over all classes. What is typed in it stays, whatever happens to the message.

import { byId, className, element } from "../dom.js";

const input = byId("search");
const list = byId("matches");

let question = null;
let matches = [];
let active = -1;
let wasFocusedForThem = false;

const plain = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase().replace(/[_\s-]+/g, " ").trim();

export function offer(latest) {
  question = latest;
  byId("answer").hidden = false;
  if (question?.isOnlyWay) {
    wasFocusedForThem ||= document.activeElement !== input;
    input.focus({ preventScroll: true });
  } else if (wasFocusedForThem && !input.value) input.blur();
  const { names, takesNew, noun } = question ?? { names: [], noun: "class" };
  input.placeholder = `${!names.length ? "Name" : takesNew ? "Find or add" : "Find"} a ${noun}`;
  refresh();
}

// Also with no message, as the letters that follow must not count as keys.
export function focus() {
  byId("answer").hidden = false;
  input.focus();
}

export function clear() {
  input.value = "";
  refresh();
}

function choose({ label }) {
  if (!question.choose(label)) return;
  wasFocusedForThem = question.isOnlyWay;
  if (!question.isOnlyWay) input.blur();
  clear();
}

function refresh() {
  const typed = input.value.trim();
  const hasFocus = document.activeElement === input;
  matches = question ? matching(typed) : [];
  list.replaceChildren(...matches.map(option));
  list.hidden = !matches.length || !(question.isOnlyWay || typed || hasFocus);
  list.scrollTop = 0;
  input.ariaExpanded = String(!list.hidden);
  byId("answer").hidden = !question && !hasFocus;
  byId("search-hint").textContent = question && typed && !matches.length ? "Nothing matches, and this model takes no new classes." : "";
  // Enter alone takes only a name that starts as typed, or the very first class.
  activate(typed && (matches[0]?.starts || !question?.names.length) ? 0 : -1);
  if (!list.hidden && typed) list.scrollIntoView({ block: "nearest" });
}

function matching(typed) {
  const query = plain(typed);
  const closeness = (label) => (label === typed ? 0 : plain(label) === query ? 1 : plain(label).startsWith(query) ? 2 : 3);
  const found = question.names
    .filter((label) => query.split(" ").every((word) => plain(label).includes(word)) || isOneSlipApart(query, plain(label)))
    .sort((a, b) => closeness(a) - closeness(b))
    .map((label) => ({ label, starts: closeness(label) < 3 }));
  return typed && question.takesNew && !question.names.includes(typed) ? [...found, { label: typed, isNew: true }] : found;
}

// Whether a letter was dropped, added, changed or swapped with its neighbour.
function isOneSlipApart(typed, name) {
  const shortened = (text) => [text, ...Array.from(text, (_, at) => text.slice(0, at) + text.slice(at + 1))];
  return typed.length > 3 && Math.abs(typed.length - name.length) < 2 && shortened(typed).some((each) => shortened(name).includes(each));
}

function option(match, at) {
  const description = question.describe(match.label);
  return element(
    "li",
    { id: `match-${at}`, role: "option", click: () => choose(match) },
    match.isNew && element("span", { class: "badge" }, `New ${question.noun}`),
    className(match.label),
    description && element("bdi", { class: "muted" }, description),
  );
}

function activate(at) {
  list.children[active]?.removeAttribute("aria-selected");
  active = at;
  list.children[at]?.setAttribute("aria-selected", "true");
  list.children[at]?.scrollIntoView({ block: "nearest" });
  input.setAttribute("aria-activedescendant", at < 0 ? "" : `match-${at}`);
}

function enter() {
  if (matches[active]) choose(matches[active]);
  else if (!input.value.trim()) question?.saveTags();
  else if (matches.length) {
    if (matches.length === 1) activate(0);
    const how = matches.length > 1 ? "Choose with ↓ and Enter." : `Press Enter again to ${matches[0].isNew ? "add it" : "take this one"}.`;
    byId("search-hint").textContent = `No ${question.noun} has this name. ${how}`;
  }
}

input.addEventListener("input", refresh);
input.addEventListener("focus", refresh);
input.addEventListener("blur", () => {
  wasFocusedForThem = false;
  if (!question) byId("answer").hidden = true;
});
input.addEventListener("keydown", (event) => {
  // An input method, as for Chinese, uses these keys itself. Safari says so only with the code 229.
  if (event.isComposing || event.keyCode === 229) return;
  if (event.key === "ArrowDown") activate(Math.min(active + 1, matches.length - 1));
  else if (event.key === "ArrowUp") activate(Math.min(Math.max(active - 1, 0), matches.length - 1));
  else if (event.key === "Enter" && !event.repeat) enter();
  else if (event.key === "Escape") {
    input.blur();
    clear();
  } else if (event.key !== "/" || input.value) return; // from habit, where the box had the focus already
  event.preventDefault();
});
