// What every chart has: scales, a grid, a legend, and a readout that follows the pointer or the arrow keys.

import { fill, h, svg } from "../lib/dom.js";

/** @typedef {import("../lib/dom.js").Child} Child */
/** @typedef {{ left: number, right: number, top: number, bottom: number }} Area */
/** @typedef {{ x: number, y: number, lines: string[] }} Stop A place that the readout can describe. */

const HEIGHT = 300;
const MARGIN = { left: 56, right: 20, top: 24, bottom: 30 };
/** About this many pixels between labels along the bottom. */
export const TICK_SPACING = 110;

/**
 * A figure that is drawn again at each width, so that its text keeps its size.
 * @param {string} label
 * @param {Child} legend
 * @param {(area: Area) => { shapes: Child, stops: Stop[] }} draw
 */
export function chart(label, legend, draw) {
  const canvas = svg("svg", { height: HEIGHT, width: "100%", role: "img", "aria-label": label });
  const [readout, cursor] = [h("div", { class: "readout", role: "status" }), svg("circle", { class: "cursor", r: 0 })];
  /** @type {Stop[]} */
  let stops = [];
  let chosen = -1;
  /** @param {number} position */
  const choose = (position) => {
    const stop = stops[(chosen = position)];
    fill(readout, stop?.lines.map((line) => h("p", {}, line)));
    cursor.setAttribute("r", stop ? "8" : "0");
    if (!stop) return;
    cursor.setAttribute("transform", `translate(${stop.x} ${stop.y})`);
    const left = stop.x > plot.clientWidth / 2 ? stop.x - readout.offsetWidth - 16 : stop.x + 16;
    readout.style.translate = `${Math.max(left, 0)}px ${Math.max(Math.min(stop.y, HEIGHT - readout.offsetHeight), 0)}px`;
  };
  /** @param {PointerEvent} event */
  const pointermove = ({ clientX, clientY }) => {
    const { left, top } = plot.getBoundingClientRect();
    const distances = stops.map(({ x, y }) => Math.hypot(clientX - left - x, clientY - top - y));
    choose(distances.indexOf(distances.reduce((least, it) => Math.min(least, it), Infinity)));
  };
  /** @param {KeyboardEvent} event */
  const keydown = (event) => {
    const last = stops.length - 1;
    const next = { ArrowLeft: Math.max(chosen - 1, 0), ArrowRight: Math.min(chosen + 1, last), Home: 0, End: last, Escape: -1 }[event.key];
    if (next === undefined || event.altKey) return;
    event.preventDefault();
    choose(next);
  };
  const leave = () => choose(-1);
  const attributes = { class: "plot", tabindex: 0, role: "group", "aria-label": "Chart. The arrow keys read its points." };
  const plot = h("div", { ...attributes, pointermove, keydown, pointerleave: leave, blur: leave }, canvas, readout);
  new ResizeObserver(() => {
    if (!plot.isConnected) return;
    const drawn = draw({ ...MARGIN, right: plot.clientWidth - MARGIN.right, bottom: HEIGHT - MARGIN.bottom });
    stops = drawn.stops;
    fill(canvas, drawn.shapes, cursor);
  }).observe(plot);
  return h("figure", "chart", plot, h("figcaption", "legend", legend));
}

/**
 * Maps values to pixels. What is outside the domain sits on its edge.
 * @type {(domain: [number, number], range: [number, number]) => (value: number) => number}
 */
export function scale([low, high], [from, to]) {
  return (value) => from + (to - from) * (high > low ? Math.min(Math.max((value - low) / (high - low), 0), 1) : 0.5);
}

/** Round values that cover `low` to `high`, in about `wanted` steps. @type {(low: number, high: number, wanted: number) => number[]} */
export function roundTicks(low, high, wanted) {
  const rough = (high - low || 1) / Math.max(wanted, 1);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * ([1, 2, 5].find((times) => unit * times >= rough - 1e-12) ?? 10);
  const [first, last] = [Math.floor(low / step + 1e-9), Math.ceil(high / step - 1e-9)];
  return Array.from({ length: Math.max(last - first, 1) + 1 }, (_, position) => Number(((first + position) * step).toPrecision(12)));
}

/**
 * A vertical scale over round ticks, and its grid.
 * @type {(area: Area, ticks: number[], label: (value: number) => string) => [(value: number) => number, Child]}
 */
export function leftAxis({ left, right, top, bottom }, ticks, label) {
  const y = scale([ticks[0], ticks.at(-1) ?? 1], [bottom, top]);
  const grid = ticks.map((tick) => [
    svg("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
    svg("text", { class: "tick", x: left - 10, y: y(tick) + 4, "text-anchor": "end" }, label(tick)),
  ]);
  return [y, grid];
}

/** An axis for scores that reaches from below the lowest up to 1. @type {(area: Area, lowest: number) => ReturnType<typeof leftAxis>} */
export const scoreAxis = (area, lowest) => leftAxis(area, roundTicks(Math.max(lowest - 0.02, 0), 1, 6), (tick) => tick.toFixed(2));

/** @type {(area: Area, x: number, label: string) => Child} */
export function bottomTick({ right, bottom }, x, label) {
  return svg("text", { class: "tick", x, y: bottom + 20, "text-anchor": x > right - 16 ? "end" : "middle" }, label);
}

/** @type {(area: Area, y: number) => Child} */
export const barLine = ({ left, right }, y) => svg("line", { class: "bar", x1: left, x2: right, y1: y, y2: y });

/** @type {(sign: Child, text: string) => HTMLElement} */
export const legendItem = (sign, text) =>
  h("span", "row", svg("svg", { width: 20, height: 14, viewBox: "-10 -7 20 14", "aria-hidden": "true" }, sign), text);

/** @param {string} kind */
export const lineSign = (kind) => svg("line", { class: kind, x1: -10, x2: 10 });
