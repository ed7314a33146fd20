// Each lane's score over time against the bar, with its admissions and alarms.

import { svg } from "../lib/dom.js";
import { counted, score, time } from "../lib/format.js";
import { laneName, series } from "../parts/marks.js";
import { barLine, bottomTick, chart, legendItem, lineSign, scale, scoreAxis, TICK_SPACING } from "./frame.js";

/** A mean of fewer scores swings so far that it would flatten the rest of the chart. */
const STEADY_SAMPLES = 10;
/** Marks closer than this share a label. */
const LABEL_WIDTH = 64;
const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const STEPS = [
  ...[1, 2, 5, 10, 30].map((count) => count * 1000),
  ...[1, 2, 5, 10, 30].map((count) => count * MINUTE),
  ...[1, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 14, 30, 90].map((count) => count * DAY),
];
const NAMES = { admitted: "Admitted", drifted: "Alarm", unseated: "Unseated" };

/** @param {Api.Point} point */
const when = (point) => Date.parse(point.at);

/** @param {Api.History} history */
export function historyChart({ lanes, min_score }) {
  const tracks = lanes.map(({ lane_key, points, changes }) => {
    const all = [...changes, ...points].filter((point) => point.score !== null);
    return { lane_key, changes, points: all.toSorted((a, b) => when(a) - when(b)) };
  });
  const points = tracks.flatMap((track) => track.points);
  const steady = points.filter((point) => point.sample_size >= STEADY_SAMPLES || "type" in point);
  const lowest = Math.min(min_score, ...(steady.length ? steady : points).map((point) => point.score ?? 1));
  const [start, end] = [Math.min(...points.map(when)), Math.max(...points.map(when))];
  const marked = tracks.flatMap((track) => track.changes.map((change) => ({ ...change, lane_key: track.lane_key })));
  const alarms = marked.filter((change) => change.type === "drifted").length;
  const admissions = marked.filter((change) => change.type === "admitted").length;

  const legend = [
    tracks.map((track, position) => laneName(track.lane_key, position)),
    legendItem(lineSign("bar"), `Bar ${min_score}`),
    legendItem(svg("rect", { class: "band neutral", x: -9, y: -5, width: 18, height: 10 }), "Down to the lower bound"),
    legendItem(sign("admitted"), "Admitted"),
    legendItem(sign("drifted"), "Alarm"),
  ];
  const label = `Scores over time against a bar of ${min_score}, with ${counted(admissions, "admission")} and ${counted(alarms, "alarm")}.`;
  return chart(label, legend, (area) => {
    const x = scale([start, end], [area.left + 8, area.right - 8]);
    const [y, grid] = scoreAxis(area, lowest);
    /** @type {(point: Api.Point, value: number | null) => string} */
    const place = (point, value) => `${x(when(point)).toFixed(1)},${y(value ?? 0).toFixed(1)}`;
    const lines = tracks.map(({ points }, position) => {
      const [means, last] = [points.map((point) => place(point, point.score)), points.at(-1)];
      const bounds = points.map((point) => place(point, point.score_lower_bound ?? point.score)).toReversed();
      return svg(
        "g",
        series(position),
        svg("polygon", { class: "band", points: [...means, ...bounds].join(" ") }),
        svg("polyline", { class: "line", points: means.join(" ") }),
        last && svg("circle", { class: "dot", r: 4, transform: `translate(${place(last, last.score)})` }),
      );
    });
    let labelledTo = -Infinity;
    const marks = marked.toSorted((a, b) => when(a) - when(b)).map((change) => {
      const at = x(when(change));
      const hasRoom = at - labelledTo >= LABEL_WIDTH;
      if (hasRoom) labelledTo = at;
      return svg(
        "g",
        `mark ${change.type}`,
        svg("line", { class: "rule", x1: at, x2: at, y1: area.top - 6, y2: area.bottom }),
        hasRoom && svg("text", { x: at, y: area.top - 11, "text-anchor": "middle" }, NAMES[change.type]),
        svg("g", { transform: `translate(${place(change, change.score)})` }, sign(change.type)),
      );
    });
    const ticks = timeTicks(start, end, (area.right - area.left) / TICK_SPACING).map(([at, text]) => bottomTick(area, x(at), text));
    const stops = tracks.flatMap(({ lane_key, points }) =>
      points.map((point) => ({ x: x(when(point)), y: y(point.score ?? 0), lines: describe(lane_key, point) })),
    );
    return { shapes: [grid, ticks, barLine(area, y(min_score)), lines, marks].flat(), stops };
  });
}

/** @param {Api.Change["type"]} type */
const sign = (type) => svg("path", { class: `sign ${type}`, d: type === "admitted" ? "M0-7 7 5H-7Z" : "M0 7 7-5H-7Z" });

/** @type {(lane: string, point: Api.Point | Api.Change) => string[]} */
function describe(lane, point) {
  const figures = `${score(point.score)} over ${counted(point.sample_size, "score")}, lower bound ${score(point.score_lower_bound)}`;
  return "type" in point ? [`${NAMES[point.type]}: ${lane}`, point.reason, time(point.at)] : [lane, figures, time(point.at)];
}

/** @type {(start: number, end: number, wanted: number) => [number, string][]} */
function timeTicks(start, end, wanted) {
  const step = STEPS.find((it) => (end - start) / it <= wanted) ?? 365 * DAY;
  const zone = new Date(start).getTimezoneOffset() * MINUTE;
  /** @type {Intl.DateTimeFormatOptions} */
  const clock = { weekday: end - start > DAY ? "short" : undefined, hour: "numeric", minute: "2-digit", second: step < MINUTE ? "2-digit" : undefined };
  const format = new Intl.DateTimeFormat(undefined, step >= DAY ? { month: "short", day: "numeric" } : clock);
  const ticks = [];
  for (let at = Math.ceil((start - zone) / step) * step + zone; at <= end; at += step) ticks.push(at);
  return (ticks.length ? ticks : [start]).map((at) => [at, format.format(at)]);
}
