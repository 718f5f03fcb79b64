// The card that shows a message.

import { ago, byId, element, isolated, messageText } from "../dom.js";

export function showMessage(message) {
  const question = message?.questions[0];
  byId("message").hidden = !message;
  byId("message-id").textContent = message?.id;
  byId("message-tenant").textContent = message?.tenant;
  byId("text").replaceChildren(message ? messageText(message.text, question.audit ? [] : question.marks) : "");
  byId("attributes").replaceChildren(...Object.entries(message?.features ?? {}).map(attribute));
  if (!message) return;
  byId("text").scrollTop = 0;
  byId("legend").replaceChildren(...legend(question));
  const [kind, words] = reason(question);
  Object.assign(byId("why"), { className: `badge ${kind}`, textContent: words });
  byId("age").textContent = ago(message.time);
  scrollTo(0, 0);
}

function reason({ audit, uncertain, unfamiliar }) {
  if (audit) return ["audit", "Audit"];
  return uncertain ? ["doubt", unfamiliar ? "Unfamiliar" : "Uncertain"] : ["", "Unlabelled"];
}

function legend({ audit, unfamiliar, marks, label }) {
  const { scrollHeight, clientHeight } = byId("text");
  return [
    scrollHeight > clientHeight + 1 ? "The message goes on: scroll it to read the rest. " : "",
    unfamiliar ? "It is unlike what the model has learnt, and may need a new class. " : "",
    ...(!audit && marks.length && label ? ["The marked words speak for ", isolated(label), "."] : []),
  ];
}

function attribute([name, value]) {
  return element("div", {}, element("dt", {}, isolated(name)), element("dd", {}, isolated([value].flat().join(", "))));
}
