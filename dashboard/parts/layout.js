// The blocks that pages are made of.

import { h } from "../lib/dom.js";

/** @typedef {import("../lib/dom.js").Child} Child */
/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */

/**
 * @param {string} title
 * @param {{ about?: Child, back?: [label: string, href: string], actions?: Child }} [more]
 */
export function heading(title, { about, back, actions } = {}) {
  return h(
    "header",
    "heading",
    h(
      "div",
      {},
      back && h("a", { class: "back", href: back[1] }, `← ${back[0]}`),
      h("h1", { tabindex: -1 }, title),
      about && h("p", "quiet", about),
    ),
    actions && h("div", "row", actions),
  );
}

/** @type {(title: Child, more: { about?: Child, actions?: Child }, ...children: Child[]) => HTMLElement} */
export function card(title, { about, actions }, ...children) {
  const words = h("div", {}, h("h2", {}, title), about && h("p", "quiet", about));
  return h("section", "card", h("header", {}, words, actions && h("div", "row", actions)), ...children);
}

/** @param {({ label: string, value: Child, note?: Child, tone?: Tone } | false | null)[]} figures */
export function stats(figures) {
  const tiles = figures.map(
    (it) =>
      it &&
      h("div", {}, h("dt", {}, it.label), h("dd", `value ${it.tone ?? ""}`, it.value), it.note && h("dd", "quiet", it.note)),
  );
  return h("dl", "stats", tiles);
}

/** @param {[string, Child][]} pairs */
export const facts = (pairs) => h("dl", "facts", pairs.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));

/** @type {(title: string, advice: Child, next?: Child) => HTMLElement} */
export const empty = (title, advice, next) => h("div", "empty", h("h2", {}, title), h("p", "quiet", advice), next);

/** @type {(tone: Tone, text: Child) => HTMLElement} */
export const notice = (tone, text) => h("p", { class: `notice ${tone}`, role: tone === "bad" && "alert" }, text);

/** @type {(label: string, links: [label: string, href: string][], chosen: string) => HTMLElement} */
export function tabs(label, links, chosen) {
  const anchors = links.map(([name, href]) => h("a", { href, "aria-current": name === chosen && "page" }, name));
  return h("nav", { class: "tabs", "aria-label": label }, anchors);
}

/** @type {(summary: string, ...children: Child[]) => HTMLElement} */
export const fold = (summary, ...children) => h("details", {}, h("summary", {}, summary), h("div", "stack", ...children));

/** @param {string} text */
export const code = (text) => h("code", {}, text);

/** @param {string} text */
export const snippet = (text) => h("pre", "snippet", text);
