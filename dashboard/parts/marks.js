// Small signs of state. None relies on colour alone.

import { h } from "../lib/dom.js";
import { count, score, words } from "../lib/format.js";

/** @typedef {import("./layout.js").Tone} Tone */

/** @type {Record<string, [Tone, string?]>} */
const STATUSES = {
  passed: ["good", "Gate passed"],
  fallback: ["warn", "On fallback"],
  refused: ["bad", "Refusing requests"],
  admitted: ["good"],
  drifted: ["bad"],
  blocked: ["bad"],
  stale: ["warn"],
  below_min_score: ["plain", "Not proven"],
  insufficient_samples: ["info", "Too few scores"],
  no_scorecard: ["plain", "Not measured"],
  validating: ["info"],
  in_progress: ["info", "Running"],
  finalizing: ["info"],
  completed: ["good"],
  failed: ["bad"],
  expired: ["warn"],
};

const SERIES_COLOURS = 8;

/** @type {(tone: Tone, text: string) => HTMLElement} */
export const badge = (tone, text) => h("span", `badge ${tone}`, text);

/** @param {string} name A route's gate, a lane's standing, or a batch's status. */
export function status(name) {
  const [tone, label = words(name)] = STATUSES[name] ?? ["plain"];
  return badge(tone, label);
}

/** The class that gives the lane at this position its colour. @param {number} position */
export const series = (position) => `series-${position % SERIES_COLOURS}`;

/** @type {(key: string, position?: number) => HTMLElement} */
export const laneName = (key, position) =>
  h("span", "lane", position !== undefined && h("span", `swatch ${series(position)}`), key);

/** @type {(value: number | null, bound: number | null, bar: number | null) => HTMLElement} */
export function gauge(value, bound, bar) {
  /** @type {(name: string, share: number | null) => HTMLElement | false} */
  const part = (name, share) => {
    const element = h("span", name);
    element.style.setProperty("--share", String(share));
    return share !== null && element;
  };
  const track = h("span", { class: "track", "aria-hidden": "true" }, part("mean", value), part("bound", bound), part("bar", bar));
  return h("span", "gauge", h("span", "figure", score(value)), track);
}

/** @type {(done: number, total: number, label: string) => HTMLElement} */
export function progress(done, total, label) {
  const meter = h("progress", { value: done, max: Math.max(total, 1), "aria-label": label });
  return h("span", "progress", meter, h("span", "quiet", `${count(done)} of ${count(total)}`));
}
