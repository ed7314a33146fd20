// The terms of a run, its estimate, and the button that spends money.

import { href } from "../../lib/address.js";
import { ApiError, get, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { count, counted, dollars, money } from "../../lib/format.js";
import { action, checkbox, field, given, input, select } from "../../parts/forms.js";
import { notice, stats } from "../../parts/layout.js";
import { laneName } from "../../parts/marks.js";
import { table } from "../../parts/table.js";
import { budgetFigure } from "../spend.js";
import { draftIn } from "./drafts.js";

/**
 * @typedef {object} Steps
 * @property {import("./rows.js").Source} rows
 * @property {import("./page.js").Step<string[]>} lanes
 * @property {import("./page.js").Step<string | object>} graders
 */

/**
 * @param {import("./page.js").Stock} stock
 * @param {Steps} steps
 * @param {AbortSignal} signal
 */
export function runStep({ keys }, steps, signal) {
  const payers = keys.filter((it) => it.can_pay);
  const key = select(payers.map((it) => [it.name, it.project ? `${it.name} (${it.project})` : it.name]), keys.find((it) => it.current)?.name);
  const [sample, reference] = [input({ type: "number", min: 1, placeholder: "All" }), input({ list: "configured-lanes", placeholder: "Automatic" })];
  const [reuse, batch, publish] = [true, false, false].map((checked) => input({ type: "checkbox", checked }));
  const [dataset, evaluation] = [draftIn("datasets", signal), draftIn("evals", signal)];
  const result = h("div", { class: "stack", "aria-live": "polite" });
  let edits = 0;

  const estimate = async () => {
    const asOf = edits;
    fill(result);
    const [rows, lanes, graders] = [await steps.rows.read(), steps.lanes.read(), steps.graders.read()];
    if (!sample.validity.valid) throw new Error("The number of rows must be a whole number from 1.");
    const order = {
      eval_id: await evaluation.idOf(graders),
      dataset_id: await dataset.idOf(rows),
      lanes,
      reuse_results: reuse.checked,
      provider_batch: batch.checked,
      publish: publish.checked,
      ...given({ key: key.value, reference: reference.value.trim(), sample_size: sample.value && sample.valueAsNumber }),
    };
    /** @type {[Api.Estimate, Api.Usage]} */
    const [found, usage] = await Promise.all([post("sweeps", { ...order, dry_run: true }), get("usage", { group_by: "purpose" })]);
    if (asOf !== edits) throw new Error("The form changed meanwhile. Estimate again.");
    fill(result, describe(found, usage), action(`Run for about ${money(found.estimated_cost)}`, starter(order), "primary"));
    result.scrollIntoView({ block: "nearest" });
  };

  /** What runs is the order that was estimated, and it runs once however often it is sent. @param {object} order */
  const starter = (order) => {
    const headers = { "idempotency-key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
    return async () => {
      [dataset, evaluation].forEach((draft) => draft.keep(true));
      /** @type {Api.Sweep} */
      const sweep = await post("sweeps", order, { headers }).catch((error) => {
        const wasRefused = error instanceof ApiError && error.status >= 400 && error.status < 500;
        [dataset, evaluation].forEach((draft) => draft.keep(!wasRefused));
        throw error;
      });
      if (!signal.aborted) location.hash = href(["evaluations", sweep.id]);
    };
  };

  const content = [
    h(
      "div",
      "fields",
      payers.length > 0 && field("Key that pays", key),
      field("Rows to use", sample, "Fewer make a quick screen"),
      field("Reference", reference, "Stands in for expected outputs"),
    ),
    h(
      "div",
      "sides",
      checkbox("Reuse earlier answers", reuse, "The same request to the same lane costs nothing for 30 days."),
      checkbox("Use providers' batch APIs", batch, "Often half the price, but it may take a day and measures no latency."),
      checkbox("Let the result change routing", publish, "It admits and unseats lanes wherever this eval is the gate."),
    ),
    action("Estimate calls and cost", estimate),
    result,
  ];
  const withdrawEstimate = () => {
    edits += 1;
    fill(result);
  };
  return { content, withdrawEstimate };
}

/** @type {(estimate: Api.Estimate, usage: Api.Usage) => import("../../lib/dom.js").Child} */
function describe({ row_count, call_count, reused_item_count, judge_calls, judge_cost, estimated_cost, warnings, quote_lanes }, usage) {
  const isOver = usage.budget_left !== null && dollars(estimated_cost) > dollars(usage.budget_left);
  /** @type {import("../../parts/table.js").Column<Api.Estimate["quote_lanes"][number]>[]} */
  const columns = [
    { title: "Lane", cell: (lane) => laneName(lane.lane_key) },
    { title: "Calls", class: "number", cell: (lane) => count(lane.item_count) },
    { title: "Estimated cost", class: "number", cell: (lane) => money(lane.billed_cost) },
  ];
  return [
    stats([
      { label: "Calls to lanes", value: count(call_count), note: `${counted(row_count, "distinct row")}, ${count(reused_item_count)} reused` },
      judge_calls > 0 && { label: "Calls to judges", value: count(judge_calls), note: `About ${money(judge_cost)}` },
      { label: "Estimated cost", value: money(estimated_cost), note: "Long answers cost more" },
      budgetFigure(usage),
    ]),
    quote_lanes.length > 0 && h("div", "choices", table("Estimate by lane", columns, quote_lanes)),
    warnings.map((warning) => notice("warn", warning)),
    isOver && notice("bad", "That is more than is left of this month's budget. Use fewer rows or lanes."),
  ];
}
