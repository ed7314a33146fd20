// One row in full: its input, each lane's answer, and what the judges made of it.

import { fill, h } from "../lib/dom.js";
import { count, money, score, seconds, words } from "../lib/format.js";
import { content, inputOf, pane, request, said } from "../parts/content.js";
import { facts, notice } from "../parts/layout.js";
import { badge, laneName } from "../parts/marks.js";
import { lanesOf, outcome } from "./data-table.js";

/**
 * @param {(position: number) => void} open Asks for another row to be shown.
 * @param {(position: number) => Element | undefined} opener The control to return to when the dialog closes.
 */
export function caseDialog(open, opener) {
  let [position, total] = [0, 0];
  /** @param {number} by */
  const step = (by) => position + by >= 0 && position + by < total && open(position + by);
  const [title, place, body] = [h("h2", { id: "case-title" }), h("span", "quiet"), h("div", { class: "stack", tabindex: 0, autofocus: true })];
  const previous = h("button", { click: () => step(-1), "aria-keyshortcuts": "ArrowLeft" }, "← Previous");
  const next = h("button", { click: () => step(1), "aria-keyshortcuts": "ArrowRight" }, "Next →");
  /** @type {HTMLDialogElement} */
  const element = h(
    "dialog",
    {
      "aria-labelledby": title.id,
      keydown: (event) => /^Arrow(Left|Right)$/.test(event.key) && !event.altKey && step(event.key === "ArrowLeft" ? -1 : 1),
      // Only the backdrop is the dialog itself.
      pointerdown: (event) => event.target === element && element.close(),
      close: () => /** @type {HTMLElement | undefined} */ (opener(position))?.focus(),
    },
    h("header", {}, h("div", "row", title, place), h("div", "row", previous, next, h("button", { click: () => element.close() }, "Close"))),
    body,
  );
  /** @type {(row: Api.Row, view: import("./data-table.js").View, position: number, total: number) => void} */
  const show = (row, view, ...where) => {
    [position, total] = where;
    fill(title, row.customer_item_id);
    fill(place, `${count(position + 1)} of ${count(total)}`);
    [previous.ariaDisabled, next.ariaDisabled] = [String(position === 0), String(position === total - 1)];
    if (body.contains(document.activeElement)) body.focus();
    fill(body, whole(row, view));
    if (!element.open) element.showModal();
    body.scrollTop = 0;
  };
  return { element, show };
}

/** @type {(row: Api.Row, view: import("./data-table.js").View) => HTMLElement[]} */
function whole(row, view) {
  const expected = row.expected_output != null && pane("Expected", content(row.expected_output));
  // A reference that was not compared still explains the scores.
  const unlisted = row.lanes.filter((it) => !view.keys.includes(it.lane_key) && it.status !== "not_asked");
  const reference = unlisted.map((it) => pane([laneName(it.lane_key), badge("plain", "Reference")], output(it)));
  const answers = lanesOf(view).flatMap((key) => row.lanes.filter((it) => it.lane_key === key));
  return [
    h("div", "sides", pane("Input", request(inputOf(row))), expected, reference),
    h("div", "sides", answers.map((it) => answer(it, view.keys.indexOf(it.lane_key)))),
  ];
}

/** @param {Api.Answer} it */
const output = (it) => (it.error ? notice("bad", `${it.error.message} (${it.error.code})`) : said(it));

/** @type {(answer: Api.Answer, position: number) => HTMLElement} */
function answer(it, position) {
  const spent = [seconds(it.latency_seconds), it.reused ? "reused" : money(it.cost)].join(" · ");
  const graders = Object.entries(it.grader_scores);
  return pane(
    [laneName(it.lane_key, position), outcome(it)],
    output(it),
    it.output !== null && h("p", "quiet", spent),
    it.ungradeable_reason && notice("warn", `No score: ${words(it.ungradeable_reason).toLowerCase()}.`),
    graders.length > 1 && facts(graders.map(([name, value]) => [name, score(value)])),
    it.judgements?.map(judgement),
  );
}

/** @param {Api.Judgement} it */
function judgement({ kind, lane, score: given, passed, label, reasoning, error }) {
  const verdict = error ? badge("warn", "No verdict") : badge(passed ? "good" : "bad", label ?? score(given));
  const reasons = (reasoning ?? []).map((it) => [h("dt", {}, it.criterion), h("dd", {}, it.reasoning)]);
  return h(
    "section",
    "judgement",
    h("h4", "row", words(kind), verdict, h("span", "quiet", lane)),
    error ? h("p", "quiet", `The judge failed: ${error.message}.`) : h("dl", {}, reasons),
  );
}
