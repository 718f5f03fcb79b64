// Builds elements. Strings always become text nodes, so no message or label is ever markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

// A stranger's text, whose direction must not reorder the words around it.
export const isolated = (text) => element("bdi", {}, text);

// On a narrow screen, a name like card_not_working breaks between its words.
export const className = (label) =>
  element("bdi", { class: "class-name" }, ...label.split(/(?<=[_./])/).flatMap((word) => [word, element("wbr", {})]));

// A class, or a list of tags.
export function answerName(answer) {
  if (!Array.isArray(answer)) return className(answer);
  return element("span", {}, ...(answer.length ? answer.flatMap((tag, at) => [at > 0 && ", ", className(tag)]) : ["no tags"]));
}

// An update that changes nothing is left out, as a screen reader would read the words again.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Keeps what is chosen. Each option is a value and its words.
export function setOptions(select, options, chosen = select.value) {
  const listed = JSON.stringify(options);
  if (select.dataset.listed === listed) return;
  select.dataset.listed = listed;
  select.replaceChildren(...options.map(([value, words]) => new Option(words, value, false, value === chosen)));
}

export function bar(share) {
  const fill = element("span", {});
  fill.style.width = `${100 * share}%`;
  return element("span", { class: "bar", "aria-hidden": "true" }, fill);
}

// A message's text, with its deciding words marked. The marks count code points, not UTF-16 units.
export function messageText(text, marks = []) {
  if (!text.trim()) return element("div", { class: "muted" }, "This message has no text.");
  const characters = Array.from(text);
  const parts = [];
  let at = 0;
  for (const [start, end] of marks) {
    parts.push(characters.slice(at, start).join(""));
    parts.push(element("mark", {}, characters.slice(start, end).join("")));
    at = end;
  }
  return element("div", { dir: isRightToLeft(text) ? "rtl" : "auto" }, ...parts, characters.slice(at).join(""));
}

// A browser goes by the first letter, which in Arabic is often that of a brand or a handle.
function isRightToLeft(text) {
  const words = text.slice(0, 2000).match(/\p{L}+/gu) ?? [];
  const script = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;
  return 2 * words.filter((word) => script.test(word)).length >= Math.max(words.length, 1);
}

// Only certainty is shown as 100%.
export function percent(share, digits = 0) {
  const most = 100 - 10 ** -digits;
  return `${(share < 1 ? Math.min(100 * share, most) : 100).toFixed(digits)}%`;
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const share = (value) => (value === null ? "–" : percent(value, 1));

export function clockTime(time) {
  const isToday = new Date(time).toDateString() === new Date().toDateString();
  const format = isToday ? { timeStyle: "medium" } : { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" };
  return new Date(time).toLocaleString("en-GB", format);
}

export function ago(time) {
  const seconds = (Date.now() - time) / 1000;
  for (const [unit, size] of [["day", 86400], ["hour", 3600], ["minute", 60]]) {
    if (seconds >= size) return `${count(Math.floor(seconds / size), unit)} ago`;
  }
  return "just now";
}
