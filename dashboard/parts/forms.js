// Labelled controls.

import { fill, h } from "../lib/dom.js";
import { message } from "../lib/format.js";

/** @typedef {import("../lib/dom.js").Child} Child */
/** @typedef {import("../lib/dom.js").Attributes} Attributes */

let made = 0;
const newId = () => `control-${(made += 1)}`;

/** @type {(label: string, control: HTMLElement, hint?: Child) => HTMLElement} */
export function field(label, control, hint) {
  control.id = newId();
  const help = hint && h("small", { class: "quiet", id: newId() }, hint);
  if (help) control.setAttribute("aria-describedby", help.id);
  const size = control instanceof HTMLTextAreaElement ? "wide" : "";
  return h("div", `field ${size}`, h("label", { for: control.id }, label), control, help);
}

/** @param {Attributes} [attributes] */
export const input = (attributes) => h("input", { type: "text", autocomplete: "off", spellcheck: "false", ...attributes });

/** @param {Attributes} [attributes] */
export const textarea = (attributes) => h("textarea", { rows: 3, spellcheck: "false", ...attributes });

/** @type {(options: (readonly [value: string, label: string])[], chosen?: string | null, attributes?: Attributes) => HTMLSelectElement} */
export const select = (options, chosen, attributes) =>
  h("select", attributes, options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));

/** @type {(label: string, control: HTMLInputElement, hint?: string) => HTMLElement} */
export const checkbox = (label, control, hint) =>
  h("label", "check", control, h("span", {}, label, hint && h("small", "quiet", hint)));

/**
 * Radio buttons that look like one switch.
 * @param {string} label
 * @param {[value: string, label: string][]} options
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function segments(label, options, chosen, choose) {
  const name = newId();
  const buttons = options.map(([value, text]) =>
    h("label", {}, h("input", { type: "radio", name, checked: value === chosen, change: () => choose(value) }), text),
  );
  return h("div", { class: "segments", role: "radiogroup", "aria-label": label }, buttons);
}

/**
 * A button that does one thing at a time, and says beside itself why that failed.
 * @param {string} label
 * @param {() => Promise<unknown>} act
 * @param {string} [kind]
 */
export function action(label, act, kind = "") {
  const failure = h("span", { class: "bad", role: "alert" });
  // Not `disabled`, which would drop the keyboard's focus.
  const click = async () => {
    if (button.ariaDisabled === "true") return;
    button.ariaDisabled = "true";
    fill(failure);
    await act().catch((error) => fill(failure, message(error)));
    button.ariaDisabled = "false";
  };
  const button = h("button", { type: "button", class: kind, click }, label);
  return h("span", "row", button, failure);
}

/**
 * The fields that were filled in.
 * @template T
 * @param {Record<string, T | undefined>} fields
 */
export const given = (fields) => Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== "" && value !== undefined));
