// An evaluation's scorecard, live while it runs.

import { frontierChart } from "../charts/frontier.js";
import { href } from "../lib/address.js";
import { get, path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bar, count, counted, dollars, money, percent, score, seconds, words } from "../lib/format.js";
import { live } from "../lib/live.js";
import { asText } from "../parts/content.js";
import { action } from "../parts/forms.js";
import { card, facts, notice, stats } from "../parts/layout.js";
import { badge, gauge, laneName, progress, status } from "../parts/marks.js";
import { table } from "../parts/table.js";
import { evaluationHeading } from "./evaluations.js";

/** @typedef {import("../parts/table.js").Column<Api.SweptLane>} Column */

const RUNNING_REFRESH_MS = 1000;

/** @type {import("../lib/address.js").Page} */
export async function reportPage({ id, query, signal }) {
  const [sweep, top] = await evaluationHeading(id, "Report", signal);
  const terms = { min_score: query.get("min_score"), min_pass_rate: query.get("min_pass_rate") };
  /** @type {() => Promise<Api.Scorecard>} */
  const load = () => get(path`sweeps/${id}/scorecard`, terms, signal);
  return [top, await live(signal, load, (it) => draw(sweep, it), (it) => (it.final ? null : RUNNING_REFRESH_MS))];
}

/** @type {(sweep: Api.Sweep, scorecard: Api.Scorecard) => import("../lib/dom.js").Child} */
function draw(sweep, scorecard) {
  const { lanes, judges = [] } = scorecard;
  const plotted = "Cost counts reused answers at today's price. No lane is both cheaper and better than one on the frontier.";
  return [
    !scorecard.final && running(sweep, lanes),
    scorecard.warnings.map((warning) => notice("warn", warning)),
    summary(sweep, scorecard),
    card("Lanes", { about: `The bar is ${bar(scorecard)}. The bound is the lower end of a 95% interval for that measure.` }, laneTable(sweep, scorecard)),
    lanes.some((lane) => lane.score !== null && lane.cost_without_reuse !== null) && card("Cost and quality", { about: plotted }, frontierChart(scorecard)),
    graderScores(lanes),
    judges.length > 0 && card("Judges", { about: "A call that gives no verdict is counted, and never scored." }, h("div", "sides", judges.map(judge))),
  ];
}

/** @type {(sweep: Api.Sweep, lanes: Api.SweptLane[]) => HTMLElement} */
function running(sweep, lanes) {
  const cancel = async () => confirm("Cancel this evaluation? Calls already made are still billed.") && post(path`sweeps/${sweep.id}/cancel`);
  const bars = lanes.map((lane, at) => [laneName(lane.lane_key, at), progress(lane.finished_item_count, lane.item_count, lane.lane_key)]);
  const about = "It goes on if you leave this page. The figures below are a preview.";
  return card("Running", { about, actions: action("Cancel", cancel) }, h("div", "progresses", bars));
}

/** @type {(sweep: Api.Sweep, scorecard: Api.Scorecard) => HTMLElement} */
function summary(sweep, { lanes, billed_cost, judge_cost, judges = [] }) {
  const byCost = lanes.toSorted((a, b) => dollars(a.cost_without_reuse) - dollars(b.cost_without_reuse));
  const cheapest = byCost.find((lane) => lane.proven);
  const best = byCost.filter((lane) => lane.score !== null).toSorted((a, b) => (b.score ?? 0) - (a.score ?? 0))[0];
  const judgeCalls = judges.reduce((total, it) => total + it.call_count, 0);
  return stats([
    {
      label: "Cheapest proven lane",
      value: cheapest ? laneName(cheapest.lane_key) : "None",
      note: cheapest ? `${money(cheapest.cost_without_reuse)} for these rows` : "Each lane's reason is below",
    },
    { label: "Best score", value: score(best?.score), note: best?.lane_key },
    { label: "Billed", value: money(billed_cost), note: `Estimated at ${money(sweep.estimated_cost)}` },
    dollars(judge_cost) + judgeCalls > 0 && {
      label: "Of which grading",
      value: money(judge_cost),
      note: judgeCalls > 0 && counted(judgeCalls, "judge call"),
    },
  ]);
}

/** @type {(sweep: Api.Sweep, scorecard: Api.Scorecard) => HTMLElement} */
function laneTable({ id }, { lanes, metric, min_score, reference }) {
  /** @type {(lane: Api.SweptLane, position: number) => import("../lib/dom.js").Child} */
  const name = (lane, position) => [
    h(
      "div",
      "row",
      laneName(lane.lane_key, position),
      lane.proven && badge("good", "Proven"),
      lane.status !== "completed" && status(lane.status),
      lane.baseline && badge("info", "Baseline"),
      lane.lane_key === reference && badge("plain", "Reference"),
    ),
    h("p", "quiet", lane.reason),
    lane.error_count > 0 && h("p", "bad", `${counted(lane.error_count, "call")} failed, the last with: ${lane.last_error}`),
  ];
  /** @param {Api.SweptLane} lane */
  const passRate = ({ lane_key, pass_rate }) => {
    const failures = href(["evaluations", id, "data"], { view: "single", lane: lane_key, filter: "failures" });
    return [percent(pass_rate), pass_rate !== null && pass_rate < 1 && h("p", {}, h("a", { href: failures }, "See failures"))];
  };
  /** @param {Api.SweptLane} lane */
  const cost = ({ cost_without_reuse, reused_item_count, baseline }) => [
    money(cost_without_reuse),
    baseline ? h("p", "quiet", "as logged") : reused_item_count > 0 && h("p", "quiet", `${count(reused_item_count)} reused`),
  ];
  /** @type {Column[]} */
  const columns = [
    { title: "Lane", cell: name },
    { title: "Score", class: "number", cell: (lane) => score(lane.score) },
    { title: "Pass rate", class: "number", cell: passRate },
    { title: "Against the bar", cell: (lane) => gauge(lane[metric], lane[`${metric}_lower_bound`], min_score) },
    { title: "Bound", class: "number", cell: (lane) => score(lane[`${metric}_lower_bound`]) },
    { title: "p50", class: "number", cell: (lane) => seconds(lane.p50_latency_seconds) },
    { title: "p95", class: "number", cell: (lane) => seconds(lane.p95_latency_seconds) },
    { title: "Cost", class: "number", cell: cost },
  ];
  return table("Lanes", columns, lanes);
}

/** @param {Api.SweptLane[]} lanes */
function graderScores(lanes) {
  const graders = [...new Set(lanes.flatMap((lane) => Object.keys(lane.grader_scores)))];
  /** @type {Column[]} */
  const columns = graders.map((name) => ({ title: name, class: "number", cell: (lane) => score(lane.grader_scores[name]) }));
  columns.unshift({ title: "Lane", cell: (lane, position) => laneName(lane.lane_key, position) });
  return graders.length > 1 && card("Scores by grader", {}, table("Scores by grader", columns, lanes));
}

/** @param {Api.Judge} it */
function judge({ kind, lane, settings, call_count, error_count, cost }) {
  const chosen = Object.entries(settings ?? {}).filter(([name, value]) => value !== null && !["kind", "lane"].includes(name));
  return h(
    "section",
    "pane",
    h("h3", {}, words(kind), laneName(lane)),
    facts([["Spend", money(cost)], ["Calls", count(call_count)], ["No verdict", count(error_count)]]),
    facts(chosen.map(([name, value]) => [words(name), h("span", "setting", asText(value, 0))])),
  );
}
