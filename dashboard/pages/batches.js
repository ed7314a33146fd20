// Every batch, with its progress and cost.

import { href } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count, money, time } from "../lib/format.js";
import { empty, heading, snippet } from "../parts/layout.js";
import { progress, status } from "../parts/marks.js";
import { pagedList, table } from "../parts/table.js";

/** @type {import("../lib/address.js").Page} */
export async function batchesPage({ signal }) {
  const about = "Requests that can wait, run in bulk. Each evaluation is a batch too.";
  return [heading("Batches", { about }), await pagedList({ path: "batches", query: { limit: 25 }, signal }, draw)];
}

/** @param {Api.Batch} batch */
export const batchProgress = ({ request_counts: { completed, failed, total } }) => progress(completed + failed, total, "Items finished");

/** @param {Api.Batch[]} batches */
function draw(batches) {
  if (!batches.length) {
    const advice = "Send one with OpenAI's Batch API and this gateway's base URL, or from a terminal:";
    return empty("No batches yet", advice, snippet("lanekeeper batch requests.jsonl"));
  }
  /** @type {import("../parts/table.js").Column<Api.Batch>[]} */
  const columns = [
    {
      title: "Batch",
      cell: ({ id, lanes }) => [
        h("a", { class: "mono", href: href(["batches", id]) }, id),
        h("p", "quiet clamp", lanes.map((lane) => lane.lane_key).join(", ")),
      ],
    },
    { title: "Status", cell: (batch) => status(batch.status) },
    { title: "Items", cell: batchProgress },
    { title: "Failed", class: "number", cell: (batch) => count(batch.request_counts.failed) },
    { title: "Cost", class: "number", cell: (batch) => money(batch.billed_cost) },
    { title: "Created", class: "number", cell: (batch) => time(batch.created_at) },
  ];
  return h("section", "card", table("Batches", columns, batches));
}
