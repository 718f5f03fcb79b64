// A card with a list, of which the first rows show until all are asked for.

import { element } from "../dom.js";

const ROWS = 8;
const opened = new Set(); // by title, so that a list stays open when it is drawn again

export function table(title, ifEmpty, headings, rows) {
  const head = element("tr", {}, ...headings.map((heading) => element("th", { scope: "col" }, heading)));
  const body = (opened.has(title) ? rows : rows.slice(0, ROWS)).map(([name, ...figures]) =>
    element("tr", {}, element("td", {}, ...name), ...figures.map((figure) => element("td", {}, figure))));
  const content = rows.length
    ? element("table", {}, element("thead", {}, head), element("tbody", {}, ...body))
    : element("p", { class: "muted" }, ifEmpty);
  const click = () => {
    if (!opened.delete(title)) opened.add(title);
    const other = table(title, ifEmpty, headings, rows);
    card.replaceWith(other);
    other.querySelector("button").focus({ preventScroll: opened.has(title) });
  };
  const more = rows.length > ROWS && element("button", { type: "button", class: "quiet", click }, opened.has(title) ? "Show fewer" : `Show all ${rows.length}`);
  const card = element("div", { class: "card" }, element("h3", {}, title), content, more);
  return card;
}
