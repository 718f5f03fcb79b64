// One label, which can be changed or taken back.

import { call } from "../api.js";
import { ago, answerName, className, element, isolated, messageText } from "../dom.js";

const PATIENCE_MS = 8000;
const CHECK_EVERY_MS = 200;

export function row(held, status) {
  const { output } = status();
  const node = element("li", {});
  const note = element("p", { class: "muted note", role: "status" });
  const button = (words, click) => element("button", { type: "button", class: "quiet", click }, words);

  function show(...actions) {
    const { id, text, label, source, tenant, time, suggested } = held;
    node.replaceChildren(
      element("div", { class: "text" }, messageText(text)),
      element("p", { class: "given" },
        label === null ? element("em", {}, "No label") : element("strong", {}, answerName(label)),
        suggested && suggested !== label && element("span", { class: "badge doubt" }, "Likelier: ", className(suggested))),
      element("p", { class: "meta" },
        tenant && element("bdi", { class: "badge" }, tenant), source && isolated(source),
        element("span", {}, ago(time)), element("bdi", { class: "id" }, id)),
      element("div", { class: "actions" }, ...(actions.length ? actions : usualActions())),
      note,
    );
  }

  function usualActions() {
    const { label, suggested } = held;
    return [
      suggested && suggested !== label && button("Use the likelier", () => change(suggested)),
      button(label === null ? "Give a label" : "Change", edit),
      label !== null && button("Take back", () => change(null)),
    ];
  }

  function edit() {
    // The label may be newer than the list of classes.
    const names = new Set([...status().output.classes.map((each) => each.label), ...[held.label ?? []].flat()]);
    const [field, chosen] = (output.is_tags ? tagsField : classField)([...names], held.label);
    show(field, button("Save", () => change(chosen())), button("Cancel", () => show()));
    node.querySelector("select, input")?.focus();
  }

  async function change(label) {
    note.textContent = "Saving…";
    try {
      await call("relabel", { id: held.id, sequence: held.sequence, output: output.name, label, source: status().labeller });
      note.textContent = await untilItStands(label);
    } catch (error) {
      note.textContent = `Not saved. ${error.message}`;
      if (error.status === 409) held = (await standing()) ?? held;
    }
    show();
    node.querySelector("button").focus({ preventScroll: true });
  }

  // The row as it is now, or null if the server cannot say.
  async function standing() {
    const found = await call("labels", { id: held.id, output: output.name }).catch(() => null);
    if (found?.progress !== 1) return null;
    return { ...held, ...(found.rows[0] ?? { sequence: null, label: null, source: null, time: Date.now() }) };
  }

  // That Kafka has a label does not mean that it stands.
  async function untilItStands(label) {
    const wanted = (answer) => JSON.stringify([answer].flat().sort());
    for (const giveUp = Date.now() + PATIENCE_MS; Date.now() < giveUp; ) {
      const now = await standing();
      if (now && wanted(now.label) === wanted(label) && (label === null || now.sequence !== held.sequence)) {
        held = now;
        return label === null ? "Taken back." : "Saved.";
      }
      await new Promise((resolve) => setTimeout(resolve, CHECK_EVERY_MS));
    }
    if (held.trusted) return "Not changed: a trusted source gave this label, and only such a source can replace it.";
    return "Kafka has your change, but the model has not learnt it yet. Is “streamnb run” running?";
  }

  show();
  return node;
}

// Each gives a field, and a function that reads it.
function classField(names, label) {
  const select = element("select", { "aria-label": "New class" }, ...names.map((name) => new Option(name, name, false, name === label)));
  return [select, () => select.value];
}

function tagsField(names, tags) {
  const boxes = names.map((name) => Object.assign(element("input", { type: "checkbox" }), { value: name, checked: tags?.includes(name) }));
  const field = element("div", { class: "tags" }, ...boxes.map((box) => element("label", {}, box, className(box.value))));
  return [field, () => boxes.filter((box) => box.checked).map((box) => box.value)];
}
