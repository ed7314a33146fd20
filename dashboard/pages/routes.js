// Every route: who serves it, why, and what that saves.

import { href } from "../lib/address.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bar, count, counted, dollars, money, percent } from "../lib/format.js";
import { live } from "../lib/live.js";
import { card, code, empty, heading, notice, snippet, stats } from "../parts/layout.js";
import { badge, gauge, laneName, status } from "../parts/marks.js";
import { table } from "../parts/table.js";

const EXAMPLE = `[routes.invoices]
eval = "invoice"
min_pass_rate = 0.95
lanes = ["openai:gpt-5.4-mini"]
reference = "openai:gpt-5.4"
fallback = "openai:gpt-5.4"`;

/** @type {import("../lib/address.js").Page} */
export async function routesPage({ signal }) {
  const about = "Each kind of traffic goes to the cheapest lane that has proven it clears the bar.";
  return [heading("Routes", { about }), await live(signal, () => get("routes", {}, signal), draw)];
}

/** @param {Api.Routes} list */
function draw({ data: routes, store_available, config_error }) {
  const warnings = [
    config_error && notice("bad", config_error),
    !store_available && notice("warn", "The store is away. Verdicts are current, but counts and spend are unknown."),
  ];
  if (!routes.length) {
    const advice = ["Add a route to ", code("lanekeeper.toml"), " and save it. Cheaper lanes then audition on its traffic."];
    return [warnings, empty("No routes yet", advice, snippet(EXAMPLE))];
  }
  const passing = routes.filter((route) => route.gate === "passed").length;
  /** @type {import("../parts/table.js").Column<Api.Route>[]} */
  const columns = [
    { title: "Route", cell: nameCell },
    { title: "Who serves, and why", cell: servingCell },
    { title: "Score", cell: scoreCell },
    { title: "Requests", class: "number", cell: (route) => count(route.requests?.total) },
    { title: "Net savings", class: "number", cell: (route) => money(route.spend?.saved) },
  ];
  return [
    warnings,
    stats([...spendFigures(routes), { label: "On a proven lane", value: `${passing} of ${routes.length}`, note: "routes" }]),
    card("All routes", {}, table("Routes", columns, routes)),
  ];
}

/**
 * @param {Api.Route[]} routes
 * @returns {Parameters<typeof stats>[0]}
 */
export function spendFigures(routes) {
  if (routes.some((route) => !route.spend)) return [];
  /** @param {"saved" | "baseline" | "production" | "shadow"} name */
  const sum = (name) => routes.reduce((total, route) => total + dollars(route.spend?.[name]), 0);
  const [saved, baseline] = [sum("saved"), sum("baseline")];
  const requests = routes.reduce((total, route) => total + (route.requests?.total ?? 0), 0);
  const share = `${percent(saved / baseline)} of ${money(baseline)} without routing`;
  return [
    {
      label: "Net savings",
      value: money(saved),
      tone: saved > 0 ? "good" : "plain",
      note: saved > 0 ? share : "Savings start once a cheaper lane serves",
    },
    { label: "Spent on answers", value: money(sum("production")), note: counted(requests, "request") },
    { label: "Spent on checking", value: money(sum("shadow")), note: "Already taken off the savings" },
  ];
}

/** @param {Api.Route} route */
function nameCell({ name, eval_gate }) {
  return [h("a", { class: "strong", href: href(["routes", name]) }, name), h("p", "quiet unbroken", bar(eval_gate))];
}

/** @param {Api.Route} route */
function servingCell({ serving_lane, gate, reason, warnings }) {
  const warned = warnings.length > 0 && badge("warn", counted(warnings.length, "warning"));
  return [h("div", "row", serving_lane && laneName(serving_lane), status(gate), warned), h("p", "quiet", reason)];
}

/** @param {Api.Route} route */
function scoreCell({ eval_gate, serving_lane }) {
  const lane = eval_gate.lanes.find((it) => it.lane_key === serving_lane);
  return gauge(lane?.score ?? null, lane?.score_lower_bound ?? null, eval_gate.min_score);
}
