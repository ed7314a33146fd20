// The form for a new evaluation: rows, lanes, graders, then the estimate and the run.

import { href } from "../../lib/address.js";
import { get } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { card, heading } from "../../parts/layout.js";
import { gradersStep } from "./graders.js";
import { lanesStep } from "./lanes.js";
import { rowsStep } from "./rows.js";
import { runStep } from "./run.js";

/**
 * What the form chooses from.
 * @typedef {{ lanes: Api.Lane[], evals: Api.Eval[], datasets: Api.Dataset[], keys: Api.Key[], routes: Api.Route[] }} Stock
 */

/**
 * A part of the form. `read` throws an error that says what is missing.
 * @template T
 * @typedef {{ content: import("../../lib/dom.js").Child, read: () => T }} Step
 */

/** @type {import("../../lib/address.js").Page} */
export async function newEvaluationPage({ query, signal }) {
  /** @type {<T>(path: string, query?: import("../../lib/api.js").Query) => Promise<T[]>} */
  const list = async (path, query) => /** @type {Api.List<any>} */ (await get(path, query, signal)).data;
  /** @type {[Api.Lane[], Api.Eval[], Api.Dataset[], Api.Key[], Api.Route[]]} */
  const [lanes, evals, datasets, keys, routes] = await Promise.all([
    list("lanes"),
    list("evals"),
    list("datasets", { limit: 1000 }),
    list("keys"),
    list("routes"),
  ]);
  const stock = { lanes, evals, datasets, keys, routes };
  const route = routes.find((it) => it.name === query.get("route"));
  const changed = () => run.withdrawEstimate();
  const steps = {
    rows: rowsStep(stock, route, signal),
    lanes: lanesStep(stock, route, changed, signal),
    graders: gradersStep(stock, route, changed),
  };
  const run = runStep(stock, steps, signal);
  /** @type {[title: string, about: string, step: { content: import("../../lib/dom.js").Child }][]} */
  const parts = [
    ["Rows", "The requests that every lane will answer.", steps.rows],
    ["Lanes", "The models to compare. Prices are for a million tokens.", steps.lanes],
    ["Graders", "What makes an answer right. It passes when every grader passes it.", steps.graders],
    ["Run", "Nothing is spent until you have seen the estimate and chosen to run.", run],
  ];
  const cards = parts.map(([title, about, step], position) =>
    card([h("span", { class: "step", "aria-hidden": "true" }, position + 1), title], { about }, step.content),
  );
  /** Looking through the catalogue changes nothing. @param {Event} event */
  const input = ({ target }) => target instanceof Element && target.closest("search") === null && changed();
  return [
    heading("New evaluation", { back: ["Evaluations", href(["evaluations"])] }),
    h("div", { class: "stack", input }, cards),
    h("datalist", { id: "configured-lanes" }, lanes.map((lane) => h("option", { value: lane.lane_key }))),
  ];
}
