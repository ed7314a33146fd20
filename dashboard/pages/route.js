// One route: its lanes over time, their standings, and its latest events.

import { historyChart } from "../charts/history.js";
import { href } from "../lib/address.js";
import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bar, count, money, percent, score, seconds, words } from "../lib/format.js";
import { live } from "../lib/live.js";
import { eventList } from "../parts/events.js";
import { card, code, empty, heading, notice, stats, tabs } from "../parts/layout.js";
import { gauge, laneName, status } from "../parts/marks.js";
import { table } from "../parts/table.js";
import { spendFigures } from "./routes.js";

const EVENTS_SHOWN = 8;

/** @type {(name: string, tab: string) => HTMLElement[]} */
export function routeHeading(name, tab) {
  const evaluate = h("a", { class: "button", href: href(["evaluations", "new"], { route: name }) }, "Evaluate its traffic");
  return [
    heading(name, { back: ["Routes", href(["routes"])], actions: evaluate }),
    tabs("Route", [["Overview", href(["routes", name])], ["Disagreements", href(["routes", name, "disagreements"])]], tab),
  ];
}

/** @type {import("../lib/address.js").Page} */
export async function routePage({ id: name, signal }) {
  /** @type {() => Promise<[Api.Route, Api.History, Api.List<Api.Event> | null]>} */
  const load = () =>
    Promise.all([
      get(path`routes/${name}`, {}, signal),
      get("history", { route: name }, signal),
      // Events need the store, and the verdict is worth showing without it.
      get("events", { route: name, limit: EVENTS_SHOWN }, signal).catch(() => null),
    ]);
  return [routeHeading(name, "Overview"), await live(signal, load, (data) => draw(...data))];
}

/** @type {(route: Api.Route, history: Api.History, events: Api.List<Api.Event> | null) => import("../lib/dom.js").Child} */
function draw(route, history, events) {
  const { shadow, spend, reference } = route;
  const basis =
    route.score_basis === "graders"
      ? "Live scores come from the eval's graders."
      : `Live scores measure agreement with the reference, ${reference}.`;
  const advice = ["Send requests that match this route, or publish an evaluation on the eval ", code(route.eval_gate.eval_id), "."];
  const hasScores = history.lanes.some((lane) => lane.points.length > 0);
  const allEvents = h("a", { href: href(["events"], { route: route.name }) }, "All events");
  return [
    h("section", "card verdict", h("div", "row", laneName(route.serving_lane ?? "No lane"), status(route.gate)), h("p", "quiet", route.reason)),
    route.warnings.map((warning) => notice("warn", warning)),
    stats([
      ...spendFigures([route]),
      spend?.projected_saving ? { label: "Projected", value: money(spend.projected_saving), note: "More, without max_share" } : null,
      { label: "Being checked", value: percent(shadow.rate), note: `${count(shadow.scored)} answers scored so far` },
    ]),
    card(
      "Score over time",
      { about: `The bar is ${bar(route.eval_gate)}. ${basis}` },
      hasScores ? historyChart(history) : empty("No scores yet", advice),
    ),
    card("Lanes", { about: skipped(shadow.skipped) }, standings(route.eval_gate)),
    events !== null && events.data.length > 0 && card("Latest events", { actions: allEvents }, eventList(events.data)),
  ];
}

/** @param {Api.Gate} gate */
function standings({ lanes, min_score }) {
  /** @type {import("../parts/table.js").Column<Api.Standing>[]} */
  const columns = [
    { title: "Lane", cell: (lane, at) => [h("div", "row", laneName(lane.lane_key, at), status(lane.status)), h("p", "quiet", lane.reason)] },
    { title: "Score", cell: (lane) => gauge(lane.score, lane.score_lower_bound, min_score) },
    { title: "Lower bound", class: "number", cell: (lane) => score(lane.score_lower_bound) },
    { title: "Scores", class: "number", cell: (lane) => count(lane.sample_size) },
    { title: "p95", class: "number", cell: (lane) => seconds(lane.p95_latency_seconds) },
  ];
  return table("Lanes", columns, lanes);
}

/** @param {Record<string, number> | null} reasons */
function skipped(reasons) {
  const parts = Object.entries(reasons ?? {}).map(([reason, times]) => `${count(times)} × ${words(reason).toLowerCase()}`);
  return parts.length > 0 && `Sampled requests that got no score: ${parts.join(", ")}.`;
}
