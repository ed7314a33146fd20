// Every evaluation, which the API calls a sweep.

import { href } from "../lib/address.js";
import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, counted, money, time } from "../lib/format.js";
import { empty, heading, tabs } from "../parts/layout.js";
import { badge, status } from "../parts/marks.js";
import { pagedList, table } from "../parts/table.js";

const newButton = () => h("a", { class: "button primary", href: href(["evaluations", "new"]) }, "New evaluation");

/** @type {import("../lib/address.js").Page} */
export async function evaluationsPage({ signal }) {
  /** @type {Api.List<{ id: string, name: string | null }>[]} */
  const lists = await Promise.all([get("datasets", { limit: 1000 }, signal), get("evals", {}, signal)]);
  const names = new Map(lists.flatMap((list) => list.data.map((it) => [it.id, it.name])));
  /** @type {import("../parts/table.js").Column<Api.Sweep>[]} */
  const columns = [
    {
      title: "Evaluation",
      cell: ({ id, dataset_id, lanes }) => [
        h("a", { class: "strong", href: href(["evaluations", id]) }, names.get(dataset_id) ?? id),
        h("p", "quiet clamp", lanes.join(", ")),
      ],
    },
    { title: "Eval", cell: ({ eval_id }) => names.get(eval_id) ?? eval_id },
    { title: "Status", cell: (sweep) => h("div", "row", status(sweep.status), sweep.publish && badge("plain", "Feeds the gate")) },
    { title: "Rows", class: "number", cell: (sweep) => count(sweep.row_count) },
    { title: "Cost", class: "number", cell: (sweep) => money(sweep.billed_cost) },
    { title: "Started", class: "number", cell: (sweep) => time(sweep.created_at) },
  ];
  /** @param {Api.Sweep[]} sweeps */
  const draw = (sweeps) =>
    sweeps.length
      ? h("section", "card", table("Evaluations", columns, sweeps))
      : empty("No evaluations yet", "Bring a file of examples or use captured traffic, and see which lanes are good enough.", newButton());
  return [
    heading("Evaluations", { about: "The same rows, sent to several lanes and graded.", actions: newButton() }),
    await pagedList({ path: "sweeps", query: { limit: 25 }, signal }, draw),
  ];
}

/**
 * A sweep, and the top of its pages.
 * @type {(id: string, tab: string, signal: AbortSignal) => Promise<[Api.Sweep, HTMLElement[]]>}
 */
export async function evaluationHeading(id, tab, signal) {
  /** @type {Api.Sweep} */
  const sweep = await get(path`sweeps/${id}`, {}, signal);
  /** A sweep outlives its dataset. @type {Api.Dataset | null} */
  const dataset = await get(path`datasets/${sweep.dataset_id}`, {}, signal).catch(() => null);
  const effect = sweep.publish ? "feeds the gate" : "does not change routing";
  const about = [counted(sweep.row_count, "row"), counted(sweep.lanes.length, "lane"), time(sweep.created_at), effect].join(" · ");
  return [
    sweep,
    [
      heading(dataset?.name ?? `Sweep of ${sweep.eval_id}`, { about, back: ["Evaluations", href(["evaluations"])] }),
      tabs("Evaluation", [["Report", href(["evaluations", id])], ["Data", href(["evaluations", id, "data"])]], tab),
    ],
  ];
}
