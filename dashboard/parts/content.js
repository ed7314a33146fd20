// Prompts and answers, in any of their shapes, as text. Only media that is inline is shown: a URL is never fetched.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";

/** @typedef {import("../lib/dom.js").Child} Child */
/** @typedef {Record<string, any>} Fields */

const GIST_LENGTH = 240;
/** A browser takes seconds to lay out megabytes of text. */
const SHOWN_AT_FIRST = 20_000;

/** @param {unknown} value @returns {value is Fields} */
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @param {unknown} value @param {string} name @returns {value is Fields[]} */
const allHave = (value, name) =>
  Array.isArray(value) && value.length > 0 && value.every((item) => isObject(item) && typeof item[name] === "string");

/** @type {(value: unknown, indent?: number) => string} */
export const asText = (value, indent = 2) => (typeof value === "string" ? value : (JSON.stringify(value, null, indent) ?? ""));

/** A row's request, or with none the fields that a prompt makes one from. @param {{ input?: unknown, fields?: unknown }} item */
export const inputOf = (item) => item.input ?? item.fields;

/** The start of what a request last says, or of an answer. @param {unknown} value @returns {string} */
export function gist(value) {
  if (isObject(value) && (value.messages ?? value.input) !== undefined) return gist(value.messages ?? value.input);
  if (allHave(value, "role")) return gist(value.at(-1));
  if (isObject(value) && value.role) return gist(value.content || value.tool_calls);
  if (allHave(value, "type") && !value.some((it) => it.function)) {
    return gist(value.map((it) => it.text ?? `[${it.type}]`).join(" "));
  }
  const text = value == null ? "" : asText(value, 0);
  return text.length > GIST_LENGTH ? `${text.slice(0, GIST_LENGTH)}…` : text;
}

/** A whole request: each message under its role, and then its other fields. @param {unknown} value */
export function request(value) {
  if (!isObject(value) || (value.messages ?? value.input) === undefined) return content(value);
  const { messages, input, ...others } = value;
  const rest = Object.keys(others).length > 0 && h("details", {}, h("summary", {}, "Other request fields"), text(asText(others)));
  return h("div", "stack tight", content(messages ?? input), rest);
}

/** Text, a message, a list of messages or of parts, or any other JSON. @param {unknown} value @returns {HTMLElement} */
export function content(value) {
  if (allHave(value, "role")) {
    return h("div", "stack tight", value.map((it) => h("div", "message", h("span", "label", it.role), content(it))));
  }
  if (allHave(value, "type")) return h("div", "stack tight", value.map(part));
  if (!isObject(value) || !value.role) return text(value == null ? "" : asText(value));
  const others = [value.refusal, value.tool_calls, value.images].filter((it) => it?.length);
  return h("div", "stack tight", (value.content || !others.length) && content(value.content), others.map(content));
}

/** @param {Fields} given */
function part(given) {
  const url = given.image_url?.url ?? given.image_url ?? given.video_url?.url;
  if (typeof url === "string") return media(url);
  if (given.function) return toolCall(given.function);
  return text(given.type.endsWith("text") && typeof given.text === "string" ? given.text : asText(given));
}

/** An answer's text, calls and media. @param {Api.Said} answer */
export function said({ output, tool_calls, media: attached }) {
  const others = [...(tool_calls ?? []).map(toolCall), ...attached.map((it) => media(it.url))];
  return [output !== null && (output || !others.length) && content(output), others];
}

/** @param {any} call */
const toolCall = (call) => h("pre", "text mono", `${call.name}(${asText(call.arguments)})`);

/** @param {string} url */
function media(url) {
  if (/^data:image\/(png|jpeg|gif|webp|avif);base64,/.test(url)) return h("img", { src: url, alt: "An image in this message" });
  if (/^data:video\/(mp4|webm);base64,/.test(url)) return h("video", { src: url, controls: true });
  return text(url);
}

/** @param {string} whole */
function text(whole) {
  if (!whole) return h("p", "quiet", "Empty");
  const block = h("pre", /^\s*[[{]/.test(whole) ? "text mono" : "text", whole.slice(0, SHOWN_AT_FIRST));
  const click = () => (block.textContent = whole);
  if (whole.length > SHOWN_AT_FIRST) block.append("\n", h("button", { click }, `Show all ${count(whole.length)} characters`));
  return block;
}

/** @type {(label: Child, ...children: Child[]) => HTMLElement} */
export const pane = (label, ...children) => h("section", "pane", h("h3", {}, label), ...children);
