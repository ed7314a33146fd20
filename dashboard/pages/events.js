// What changed, and why.

import { remember } from "../lib/address.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { latest } from "../lib/live.js";
import { eventList } from "../parts/events.js";
import { field, select } from "../parts/forms.js";
import { empty, heading } from "../parts/layout.js";
import { pagedList } from "../parts/table.js";

/** @type {[string, string][]} */
const TYPES = [
  ["", "All events"],
  ["lane.*", "Lanes"],
  ["lane.drifted", "Alarms"],
  ["route.*", "Fallbacks"],
  ["shadow.*", "Blind spots"],
  ["budget.*", "Budget"],
  ["batch.*", "Batches"],
];

/** @type {import("../lib/address.js").Page} */
export async function eventsPage({ query, signal }) {
  /** @type {Api.Routes} */
  const routes = await get("routes", {}, signal);
  const change = () => list.update();
  const type = select(TYPES, query.get("type"), { change });
  const route = select([["", "All routes"], ...routes.data.map(({ name }) => /** @type {const} */ ([name, name]))], query.get("route"), { change });
  /** @param {Api.Event[]} events */
  const draw = (events) => {
    if (events.length) return h("section", "card", eventList(events));
    if (type.value || route.value) return empty("No such events", "Nothing in the last 90 days matches. Widen the filters.");
    return empty("No events yet", "Send traffic through a route. Admissions, alarms and finished batches then appear here.");
  };
  const list = latest(signal, (signal) => {
    const filters = { type: type.value, route: route.value };
    remember(filters);
    return pagedList({ path: "events", query: { ...filters, limit: 50 }, signal }, draw);
  });
  await list.update();
  const top = heading("Events", { about: "What changed, and why." });
  return [top, h("div", "toolbar", field("Kind", type), field("Route", route)), list.element];
}
