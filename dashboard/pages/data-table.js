// One page of an evaluation's rows: a lane in detail, or every lane beside the pinned one.

import { h } from "../lib/dom.js";
import { money, score, seconds, words } from "../lib/format.js";
import { gist, inputOf } from "../parts/content.js";
import { badge, laneName } from "../parts/marks.js";
import { table } from "../parts/table.js";

/** @typedef {{ keys: string[], lane: string, isSingle: boolean }} View `lane` is the pinned one, or the only one. */
/** @typedef {import("../parts/table.js").Column<Api.Row>} Column */

/** The lanes to show, pinned first. @param {View} view */
export const lanesOf = ({ keys, lane, isSingle }) => [lane, ...keys.filter((key) => !isSingle && key !== lane)];

/** @type {(row: Api.Row, key: string) => Api.Answer | undefined} */
const answerOf = (row, key) => row.lanes.find((answer) => answer.lane_key === key);

/** @param {Api.Answer} answer */
export function outcome({ status, passed, score: given }) {
  if (status === "scored") return badge(passed ? "good" : "bad", `${passed ? "Pass" : "Fail"} ${score(given)}`);
  if (status === "failed") return badge("bad", "Call failed");
  return badge(status === "ungradeable" ? "warn" : "plain", status === "answered" ? "Not scored" : words(status));
}

/** @type {(rows: Api.Row[], view: View, open: (position: number) => void) => HTMLElement} */
export function rowTable(rows, view, open) {
  /** @param {unknown} value */
  const excerpt = (value) => h("p", "clamp three", gist(value));
  /** @type {(key: string) => Column} */
  const laneColumn = (key) => {
    const isPinned = key === view.lane && !view.isSingle;
    /** @param {Api.Row} row */
    const cell = (row) => {
      const answer = answerOf(row, key);
      const said = answer?.error?.message ?? (answer?.output || answer?.tool_calls || (answer?.media.length ? `[${answer.media[0].kind}]` : ""));
      return answer && [h("div", "row", outcome(answer), difference(answer, answerOf(row, view.lane))), excerpt(said)];
    };
    const title = h("span", "row", laneName(key, view.keys.indexOf(key)), isPinned && badge("info", "Pinned"));
    return { title, class: isPinned ? "prose pinned" : "prose", cell };
  };
  /** @type {Column[]} */
  const columns = [
    {
      title: "Input",
      class: "prose",
      cell: (row) => [h("button", { class: "link", "aria-haspopup": "dialog" }, row.customer_item_id), excerpt(inputOf(row))],
    },
    rows.some((row) => row.expected_output != null) && { title: "Expected", class: "prose", cell: (row) => excerpt(row.expected_output) },
    ...lanesOf(view).map(laneColumn),
    ...(view.isSingle ? details(rows, view.lane) : []),
  ];
  const grid = table("Rows", columns, rows, (_, position) => ({
    class: "opens",
    // Dragging over text to copy it is not a click.
    click: (event) => (event.target.closest("button") || getSelection()?.type !== "Range") && open(position),
  }));
  grid.addEventListener("keydown", moveByArrow);
  return grid;
}

/** @type {(answer: Api.Answer, pinned: Api.Answer | undefined) => HTMLElement | false} */
function difference(answer, pinned) {
  const change = answer.score === null || pinned?.score == null ? 0 : answer.score - pinned.score;
  const text = `${change > 0 ? "+" : "−"}${Math.abs(change).toFixed(2)}`;
  return Math.abs(change) >= 0.005 && h("small", { class: change > 0 ? "good" : "bad", title: "Against the pinned lane" }, text);
}

/** @type {(rows: Api.Row[], key: string) => Column[]} */
function details(rows, key) {
  /** @type {(title: string, value: (answer: Api.Answer | undefined) => string) => Column} */
  const column = (title, value) => ({ title, class: "number", cell: (row) => value(answerOf(row, key)) });
  const graders = new Set(rows.flatMap((row) => Object.keys(answerOf(row, key)?.grader_scores ?? {})));
  return [
    ...(graders.size > 1 ? [...graders] : []).map((name) => column(name, (answer) => score(answer?.grader_scores[name]))),
    column("Latency", (answer) => seconds(answer?.latency_seconds)),
    column("Cost", (answer) => money(answer?.cost)),
  ];
}

/** @param {KeyboardEvent} event */
function moveByArrow(event) {
  const row = event.target instanceof Element ? event.target.closest("tr") : null;
  const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  next.querySelector("button")?.focus();
}
