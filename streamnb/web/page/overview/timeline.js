// Accuracy and coverage over time, with each drift marked.

import { clockTime, element, percent, svg } from "../dom.js";
import { DRIFTS } from "./figures.js";

const HEIGHT = 220;
const [LEFT, RIGHT, TOP, BOTTOM] = [46, 12, 22, 26];
const SERIES = { accuracy: "Right, of all messages", coverage: "Automated" };

// Each point stands for a span of time, and is drawn in the middle of it.
export function timeline(found, drifts, width) {
  const points = [...found.accuracy, ...found.coverage];
  if (found.accuracy.length < 2 && found.coverage.length < 2) return [element("p", { class: "placeholder" }, "This needs more messages in this period.")];
  const first = Math.min(...points.map((each) => each.since));
  const last = Math.max(...points.map((each) => each.until), ...drifts.map((each) => each.time), first + 1000);
  const x = (time) => LEFT + ((time - first) / (last - first)) * (width - LEFT - RIGHT);
  const y = (share) => TOP + (1 - share) * (HEIGHT - TOP - BOTTOM);
  const middle = (point) => x((point.since + point.until) / 2);
  const text = (left, top, words, anchor) => svg("text", { x: left, y: top, "text-anchor": anchor }, words);
  const names = Object.keys(SERIES).filter((name) => found[name].length);
  const marked = drifts.filter(({ time }) => time >= first);

  const overall = names.map((name) => range(name, found[name])).join(" ");
  const caption = element("p", { class: "muted caption" }, overall);
  const pointermove = (event) => {
    const left = event.clientX - event.currentTarget.getBoundingClientRect().left;
    const nearest = (name) => found[name].reduce((a, b) => (Math.abs(middle(b) - left) < Math.abs(middle(a) - left) ? b : a));
    const figures = names.map((name) => `${SERIES[name]}: ${percent(nearest(name).share, 1)}.`);
    caption.textContent = `At ${clockTime(nearest(names[0]).until)}. ${figures.join(" ")}`;
  };
  const chart = svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": overall, pointermove, pointerleave: () => (caption.textContent = overall) },
    ...[0, 0.25, 0.5, 0.75, 1].flatMap((share) => [
      svg("line", { class: "grid", x1: x(first), x2: x(last), y1: y(share), y2: y(share) }),
      text(LEFT - 8, y(share) + 4, percent(share), "end"),
    ]),
    text(x(first), HEIGHT - 6, clockTime(first), "start"),
    text(x(last), HEIGHT - 6, clockTime(last), "end"),
    ...marked.map(({ time, kind }) =>
      svg("line", { class: "drift", x1: x(time), x2: x(time), y1: TOP - 12, y2: y(0) }, svg("title", {}, `${clockTime(time)}: ${DRIFTS[kind] ?? kind}`))),
    ...names.map((name) => {
      const line = found[name].map((point) => `${middle(point)},${y(point.share)}`);
      const ends = [`${x(found[name][0].since)},${y(found[name][0].share)}`, `${x(found[name].at(-1).until)},${y(found[name].at(-1).share)}`];
      return svg("polyline", { class: `line ${name}`, points: [ends[0], ...line, ends[1]].join(" ") });
    }),
  );
  const keys = [...names.map((name) => [name, SERIES[name]]), ...(marked.length ? [["drift", "Drift was found"]] : [])];
  return [element("p", { class: "keys muted" }, ...keys.map(([name, words]) => element("span", { class: name }, words))), chart, caption];
}

function range(name, points) {
  const lowest = points.reduce((a, b) => (b.share < a.share ? b : a));
  const [most, end] = [Math.max(...points.map((each) => each.share)), points.at(-1).share];
  const word = name === "accuracy" ? "Accuracy" : "Coverage";
  if (points.length === 1) return `${word} was ${percent(end)}.`;
  return `${word} was ${percent(most)} at best, ${percent(lowest.share)} at worst (${clockTime(lowest.until)}), and ${percent(end)} at the end.`;
}
