// The present: whether the workers run, the four figures, and the targets.

import { ago, className, clockTime, count, element, percent, share } from "../dom.js";
import { table } from "./table.js";

// Messages wait a moment even for a worker that keeps up.
const USUAL_BACKLOG = 200;
const RECENT_MS = 3_600_000;

export const DRIFTS = {
  errors: "errors rose",
  unseen_words: "many more words were new",
  class_shift: "the mix of classes changed",
  confidence: "predictions became less confident",
};

// A class name for its colour, and the words.
export function health({ workers, backlog, last_message_time: time, drifts, watched_since: since }, status) {
  const last = time ? `The last message came ${ago(time)}.` : `No message has come yet. Publish some to ${status.messages_topic}, or try “streamnb send FILE”.`;
  const waiting = backlog ? ` About ${count(backlog, "message")} ${backlog === 1 ? "waits" : "wait"} for a prediction.` : "";
  if (workers === 0) return ["failing", `No worker is running, so the figures below are old.${waiting} Start “streamnb run”.`];
  const running = workers === null ? "Kafka does not let this page see the workers." : `${count(workers, "worker")} ${workers === 1 ? "is" : "are"} running.`;
  const isBehind = backlog > USUAL_BACKLOG;
  const latest = drifts.at(-1);
  const times = drifts.length > 1 ? ` ${drifts.length} times, last` : "";
  const drift = latest
    ? ` Drift was found${times} ${ago(latest.time)}: ${DRIFTS[latest.kind] ?? latest.kind}.`
    : time ? ` No drift was found since ${clockTime(since ?? time)}.` : "";
  return [isBehind || Date.now() - latest?.time < RECENT_MS ? "doubt" : workers && time ? "sure" : "", `${running}${isBehind ? waiting : ""} ${last}${drift}`];
}

export function tiles(figures, { output }) {
  const classes = output.is_tags ? count(output.classes.length, "tag") : output.classes.length === 1 ? "1 class" : `${output.classes.length} classes`;
  const learnt = output.examples ? `In ${classes}.` : "Answer some messages under Review, or load a file with “streamnb train”.";
  return [
    tile("Right, of all messages", share(figures.accuracy), accuracyNote(figures, output)),
    tile("Automated", share(figures.coverage), coverageNote(figures)),
    tile("Right, when automated", share(figures.certain_accuracy), precisionNote(figures)),
    tile("Labels learnt", output.examples.toLocaleString("en"), learnt),
  ];
}

// Only where a class has a target of its own. The tiles show the overall one.
export function targets(figures) {
  if (figures.targets.every((each) => !each.label)) return [];
  const rows = figures.targets.map(({ label, target, threshold, achieved }) =>
    [[label ? className(label) : "All other classes"], share(target), threshold === null ? "none yet" : share(threshold), share(achieved)]);
  return [table("Targets", "", ["Class", "Target", "Threshold", "Achieved"], rows)];
}

function accuracyNote({ accuracy, accuracy_margin, scored_labels, has_only_corrections, corrected }, output) {
  if (has_only_corrections && corrected !== null) return `The latest labels are all corrections, of ${percent(corrected, 1)} of messages. Answer some in Review to tell.`;
  if (accuracy === null) return "Too few predictions have a label to tell. Answer some in Review.";
  return `Give or take ${(100 * accuracy_margin).toFixed(1)} points, from ${count(scored_labels, "label")}.${output.is_tags ? " Every tag must be right." : ""}`;
}

function coverageNote({ coverage, why_uncertain: why }) {
  if (coverage === null) return "No message has been predicted yet.";
  return why ?? "No recent message was uncertain.";
}

function precisionNote({ certain_accuracy, certain_labels, target }) {
  const aim = target ? ` The target is ${percent(target, 1)}.` : "";
  return (certain_accuracy === null ? "Too few certain predictions have a label to tell." : `From ${count(certain_labels, "label")}.`) + aim;
}

function tile(title, figure, note) {
  return element("div", { class: "card" }, element("h2", {}, title), element("p", { class: "figure" }, figure), element("p", { class: "muted" }, note));
}
