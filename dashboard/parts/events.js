// A list of events, each with its reason.

import { href } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { time, words } from "../lib/format.js";
import { badge, laneName } from "./marks.js";

/** @type {Record<string, import("./layout.js").Tone>} */
const TONES = {
  "lane.admitted": "good",
  "lane.drifted": "bad",
  "lane.diagnosed": "info",
  "lane.stale": "warn",
  "lane.blocked": "bad",
  "route.fallback": "warn",
  "shadow.blind": "warn",
  "budget.warning": "warn",
  "batch.failed": "bad",
  "batch.expired": "warn",
};

/** @param {Api.Event[]} events */
export function eventList(events) {
  const items = events.map(({ type, created_at, data }) => {
    const subject = [
      data.route && h("a", { href: href(["routes", data.route]) }, data.route),
      data.lane_key && laneName(data.lane_key),
      data.diagnosis && badge("plain", `Diagnosis: ${words(data.diagnosis).toLowerCase()}`),
      data.id && type.startsWith("batch.") && h("a", { class: "mono", href: href(["batches", data.id]) }, data.id),
    ];
    const what = h("div", {}, h("div", "row", subject), h("p", "quiet", data.reason));
    return h("li", {}, h("div", {}, badge(TONES[type] ?? "plain", words(type))), what, h("span", "quiet when", time(created_at)));
  });
  return h("ol", "events", items);
}
