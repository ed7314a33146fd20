// An evaluation's rows. The gateway filters and pages them, so the page is as quick at any size.

import { remember } from "../lib/address.js";
import { get, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { latest } from "../lib/live.js";
import { field, input, segments, select } from "../parts/forms.js";
import { empty, notice } from "../parts/layout.js";
import { caseDialog } from "./data-case.js";
import { rowTable } from "./data-table.js";
import { evaluationHeading } from "./evaluations.js";

const PAGE_ROWS = 50;

/** @type {[string, string][]} */
const FILTERS = [
  ["", "All rows"],
  ["failures", "Failures"],
  ["regressions", "Pinned lane passed, another failed"],
  ["unscored", "Errors and ungraded"],
];

/** @type {import("../lib/address.js").Page} */
export async function dataPage({ id, query, signal }) {
  const [sweep, top] = await evaluationHeading(id, "Data", signal);
  /** @type {Api.Scorecard} */
  const scorecard = await get(path`sweeps/${id}/scorecard`, {}, signal);
  const keys = scorecard.lanes.map((lane) => lane.lane_key);
  const usual = scorecard.lanes.find((lane) => lane.baseline || lane.lane_key === scorecard.reference)?.lane_key;
  const state = {
    view: query.get("view") === "single" ? "single" : "compare",
    lane: query.get("lane") ?? usual ?? keys[0] ?? "",
    filter: query.get("filter") ?? "",
    page: Math.max(1, Math.trunc(Number(query.get("page"))) || 1),
  };
  /** @type {Pick<Api.Rows, "data" | "total">} */
  let shown = { data: [], total: 0 };

  const rows = latest(signal, async (signal) => {
    remember({ ...state, page: state.page > 1 ? state.page : null });
    const { view, lane, filter, page } = state;
    const ofLane = filter === "regressions" || (filter && view === "single");
    const wanted = { filter, lane: ofLane ? lane : null, offset: (page - 1) * PAGE_ROWS, limit: PAGE_ROWS };
    shown = await get(path`sweeps/${id}/items`, wanted, signal);
    if (!shown.total) return empty("No such rows", "Nothing matches this filter. Choose “All rows” to see every case.");
    const grid = rowTable(shown.data, { keys, lane, isSingle: view === "single" }, (at) => open((page - 1) * PAGE_ROWS + at));
    return h("section", "card", pager(page, shown.total, (page) => change({ page })), grid);
  });

  /** @param {Partial<typeof state>} changes */
  const change = (changes) => {
    Object.assign(state, { page: 1 }, changes);
    fill(laneLabel, state.view === "single" ? "Lane" : "Pinned lane");
    return rows.update();
  };

  /** Turns the page under the dialog if need be. @param {number} position Among the rows that the filter keeps. */
  const open = async (position) => {
    const page = Math.floor(position / PAGE_ROWS) + 1;
    if (page !== state.page) await change({ page });
    const row = shown.data[position % PAGE_ROWS];
    if (row && page === state.page) dialog.show(row, { keys, lane: state.lane, isSingle: state.view === "single" }, position, shown.total);
  };
  const dialog = caseDialog(open, (position) => rows.element.querySelectorAll("tbody button")[position % PAGE_ROWS]);

  const lane = select(keys.map((key) => [key, key]), state.lane, { change: () => change({ lane: lane.value }) });
  const filter = select(FILTERS, state.filter, { change: () => change({ filter: filter.value }) });
  const views = segments("View", [["compare", "Compare"], ["single", "Single lane"]], state.view, (view) => change({ view }));
  const laneField = field("Lane", lane);
  const laneLabel = laneField.children[0];
  await change({ page: state.page });
  return [
    top,
    !sweep.final && notice("info", "This evaluation is still running, so some answers are missing."),
    h("div", "toolbar", views, laneField, field("Show", filter)),
    rows.element,
    dialog.element,
  ];
}

/** @type {(page: number, total: number, turnTo: (page: number) => void) => HTMLElement} */
function pager(page, total, turnTo) {
  const pages = Math.ceil(total / PAGE_ROWS);
  /** @param {number} wanted */
  const turn = (wanted) => turnTo(Math.min(Math.max(Math.trunc(wanted) || 1, 1), pages));
  /** @type {(label: string, to: number) => HTMLElement} */
  const step = (label, to) => h("button", { "aria-disabled": String(to < 1 || to > pages), click: () => turn(to) }, label);
  const number = input({ type: "number", min: 1, max: pages, value: page, "aria-label": "Page", change: () => turn(number.valueAsNumber) });
  const range = `${count(Math.min((page - 1) * PAGE_ROWS + 1, total))}–${count(Math.min(page * PAGE_ROWS, total))} of ${count(total)}`;
  const steps = h("div", "row", step("Previous", page - 1), number, h("span", "quiet", `of ${count(pages)}`), step("Next", page + 1));
  return h("header", "pager", h("span", { role: "status" }, `Rows ${range}`), pages > 1 && steps);
}
