// One batch: its lanes, its problems and its files.

import { href } from "../lib/address.js";
import { download, get, path, post } from "../lib/api.js";
import { count, dollars, money, time } from "../lib/format.js";
import { live } from "../lib/live.js";
import { action } from "../parts/forms.js";
import { card, heading, notice, stats } from "../parts/layout.js";
import { laneName, status } from "../parts/marks.js";
import { table } from "../parts/table.js";
import { batchProgress } from "./batches.js";

const RUNNING_REFRESH_MS = 2000;

/** @param {Api.Batch} batch */
const hasEnded = (batch) => ["completed", "failed", "expired", "cancelled"].includes(batch.status);

/** @type {import("../lib/address.js").Page} */
export async function batchPage({ id, signal }) {
  /** @type {() => Promise<Api.Batch>} */
  const load = () => get(path`batches/${id}`, {}, signal);
  const body = await live(signal, load, draw, (batch) => (hasEnded(batch) ? null : RUNNING_REFRESH_MS));
  return [heading(id, { back: ["Batches", href(["batches"])] }), body];
}

/** @param {Api.Batch} batch */
function draw(batch) {
  const { id, request_counts, usage, reserved_cost } = batch;
  /** @type {(name: string, file: string | null) => HTMLElement | false} */
  const save = (name, file) => file !== null && action(`Download ${name}`, () => download(path`files/${file}/content`, `${id}-${name}.jsonl`));
  const cancel = async () => confirm("Cancel this batch? Calls already made are still billed.") && post(path`batches/${id}/cancel`);
  const actions = [save("results", batch.output_file_id), save("errors", batch.error_file_id), !hasEnded(batch) && action("Cancel", cancel)];
  /** @type {import("../parts/table.js").Column<Api.Batch["lanes"][number]>[]} */
  const columns = [
    { title: "Lane", cell: (lane) => laneName(lane.lane_key) },
    { title: "Run as", cell: (lane) => (lane.execution === "native" ? "The provider's batch" : "Direct calls") },
    { title: "Items", class: "number", cell: (lane) => count(lane.item_count) },
    { title: "Errors", class: "number", cell: (lane) => count(lane.error_count) },
    { title: "Retries", class: "number", cell: (lane) => count(lane.retry_count) },
    { title: "Cost", class: "number", cell: (lane) => money(lane.billed_cost) },
  ];
  return [
    batch.errors?.data.map(({ line, message }) => notice("bad", line ? `Line ${line}: ${message}` : message)),
    stats([
      { label: "Status", value: status(batch.status), note: `Created ${time(batch.created_at)}` },
      { label: "Completed", value: count(request_counts.completed), note: `${count(request_counts.failed)} failed` },
      { label: "Tokens in", value: count(usage.input_tokens), note: `${count(usage.output_tokens)} out` },
      { label: "Billed", value: money(batch.billed_cost), note: dollars(reserved_cost) > 0 && `${money(reserved_cost)} reserved` },
    ]),
    card("Lanes", { actions }, batchProgress(batch), batch.lanes.length > 0 && table("Lanes", columns, batch.lanes)),
  ];
}
