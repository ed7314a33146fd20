// Each lane's cost against its score, with the frontier.

import { svg } from "../lib/dom.js";
import { dollars, money, score } from "../lib/format.js";
import { series } from "../parts/marks.js";
import { barLine, bottomTick, chart, legendItem, lineSign, roundTicks, scale, scoreAxis, TICK_SPACING } from "./frame.js";

/** Prices this many times apart are plotted by their logarithm, or the cheap ones would sit on each other. */
const WIDE_SPREAD = 8;
const [LETTER_WIDTH, LINE_HEIGHT] = [7, 14];

/** @param {Api.Scorecard} scorecard */
export function frontierChart({ lanes, metric, min_score, pareto_frontier_without_reuse: frontier }) {
  const scored = lanes.flatMap((lane, position) => {
    const { lane_key: key, score: mean, score_lower_bound, cost_without_reuse } = lane;
    return mean === null || cost_without_reuse === null ? [] : [{ key, position, mean, bound: score_lower_bound ?? mean, cost: dollars(cost_without_reuse) }];
  });
  scored.sort((a, b) => a.cost - b.cost);
  const [least, most] = [scored[0].cost, scored.at(-1)?.cost ?? 0];
  const isLogarithmic = least > 0 && most / least >= WIDE_SPREAD;
  const hasBar = metric === "score";
  const legend = [
    legendItem(lineSign("frontier"), "Frontier"),
    hasBar && legendItem(lineSign("bar"), `Bar ${min_score}`),
    legendItem(svg("path", { class: "whisker neutral", d: "M0-6V6M-4 6H4" }), "Down to the lower bound"),
    `Score against the cost of all rows${isLogarithmic ? ", on a logarithmic scale" : ""}`,
  ];
  return chart(`Score against cost. On the frontier: ${frontier.join(", ")}.`, legend, (area) => {
    const wanted = (area.right - area.left) / TICK_SPACING;
    const ticks = isLogarithmic ? logarithmicTicks(least, most, wanted) : roundTicks(0, most * 1.1, wanted);
    const measure = isLogarithmic ? Math.log10 : Number;
    const across = scale([measure(ticks[0]), measure(ticks.at(-1) ?? 1)], [area.left + 12, area.right]);
    /** @param {number} cost */
    const x = (cost) => across(measure(cost));
    const [y, grid] = scoreAxis(area, Math.min(hasBar ? min_score : 1, ...scored.map((lane) => lane.bound)));
    const edge = scored.filter((lane) => frontier.includes(lane.key)).map((lane) => `${x(lane.cost)},${y(lane.mean)}`);
    /** @type {{ left: number, right: number, top: number }[]} */
    const labels = [];
    const dots = scored.map(({ key, position, mean, bound, cost }) => {
      const [at, width] = [x(cost), key.length * LETTER_WIDTH];
      const left = at + 10 + width > area.right ? at - 10 - width : at + 10;
      const box = { left, right: left + width, top: y(mean) - 9 };
      const collides = () => labels.some((it) => it.left < box.right && box.left < it.right && Math.abs(it.top - box.top) < LINE_HEIGHT);
      while (collides()) box.top += 2 * LINE_HEIGHT;
      labels.push(box);
      return svg(
        "g",
        series(position),
        svg("path", { class: "whisker", d: `M${at} ${y(mean)}V${y(bound)}m-4 0h8` }),
        svg("circle", { class: frontier.includes(key) ? "dot" : "dot hollow", cx: at, cy: y(mean), r: 6 }),
        svg("text", { class: "name", x: left < at ? box.right : left, y: box.top, "text-anchor": left < at ? "end" : "start" }, key),
      );
    });
    const stops = scored.map(({ key, mean, bound, cost }) => {
      const place = frontier.includes(key) ? "on the frontier" : "off the frontier";
      return { x: x(cost), y: y(mean), lines: [key, `Score ${score(mean)}, lower bound ${score(bound)}`, `${money(cost)}, ${place}`] };
    });
    const costs = ticks.map((tick) => bottomTick(area, x(tick), money(tick)));
    const line = svg("polyline", { class: "frontier", points: edge.join(" ") });
    return { shapes: [grid, costs, hasBar && barLine(area, y(min_score)), line, dots].flat(), stops };
  });
}

/** @type {(least: number, most: number, wanted: number) => number[]} */
function logarithmicTicks(least, most, wanted) {
  const [first, last] = [Math.floor(Math.log10(least)), Math.ceil(Math.log10(most))];
  const times = Math.log10(most / least) * 3 + 2 <= wanted ? [1, 2, 5] : [1];
  const all = Array.from({ length: last - first + 1 }, (_, at) => times.map((it) => it * 10 ** (first + at))).flat();
  return all.filter((_, at) => (all[at + 1] ?? Infinity) > least && (all[at - 1] ?? 0) < most);
}
