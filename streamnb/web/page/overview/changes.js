// The period beside the one before it: its figures, and the lists of `streamnb diagnose`.

import { className, element, isolated, share } from "../dom.js";
import { table } from "./table.js";

const number = (value) => value.toLocaleString("en");

export function changes({ diagnosis: found, before, now }) {
  const ofMessages = (some, all) => share(all ? some / all : null);
  return [
    table("Before and after", "", ["", "Before", "Now"], [
      [["Right, of all messages"], share(before.accuracy), share(now.accuracy)],
      [["Automated"], share(before.coverage), share(now.coverage)],
      [["Unfamiliar"], ofMessages(found.unfamiliar_before, found.messages_before), ofMessages(found.unfamiliar, found.messages)],
    ]),
    table("New words", "No word has become much commoner.", ["In messages", "Before", "Now"],
      found.new_words.map((each) => [[isolated(each.word)], share(each.share_before), share(each.share)])),
    table("Classes", "Nothing was predicted in this time.", ["Share of predictions", "Before", "Now"],
      found.class_shares.map((each) => [[className(each.label)], share(each.share_before), share(each.share)])),
    table("Confusions", "No label has disagreed with its prediction.", ["Label, and prediction", "Before", "Now"],
      found.confusions.map((each) => [
        [className(each.label), element("span", { class: "muted" }, " taken for "), className(each.predicted)],
        number(each.times_before),
        number(each.times),
      ])),
    table("Sources", "No label was given in this time.", ["Disagrees with the model", "Labels", "Before", "Now"],
      found.sources.map((each) => [
        [each.source === null ? element("span", { class: "muted" }, "no source") : isolated(each.source)],
        number(each.labels),
        share(each.disagreement_before),
        share(each.disagreement),
      ])),
  ];
}
