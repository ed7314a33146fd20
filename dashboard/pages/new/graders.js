// Choosing an eval, or putting one together from graders.

import { fill, h } from "../../lib/dom.js";
import { message } from "../../lib/format.js";
import { checkbox, field, given, input, select, textarea } from "../../parts/forms.js";
import { fold } from "../../parts/layout.js";
import { badge } from "../../parts/marks.js";
import { COMMON, KINDS } from "./grader-kinds.js";

/** @typedef {import("./grader-kinds.js").Setting} Setting */
/** @typedef {{ element: HTMLElement, read: () => Record<string, unknown> }} Settings */

/** @type {Setting[]} */
const TASK = [
  ["prompt", "Task prompt", "prose", "Turns a row into a request. It sees {{item.input}} and {{item.FIELD}}."],
  ["output_schema", "Output schema", "json", "Sent as the response format."],
  ["lenient_json", "Accept JSON in a Markdown fence", "flag"],
];

/** @param {string} kind */
const titleOf = (kind) => KINDS[kind]?.title ?? kind;

/**
 * `read` gives an eval's id, or the body that creates an eval.
 * @type {(stock: import("./page.js").Stock, route: Api.Route | undefined, changed: () => void) => import("./page.js").Step<string | object>}
 */
export function gradersStep({ evals }, route, changed) {
  /** @type {Map<HTMLElement, () => Api.Grader>} */
  const graders = new Map();
  const [list, panel, task] = [h("div", "stack"), h("div", "stack"), settingsForm(TASK)];
  const kind = select(Object.entries(KINDS).map(([name, it]) => [name, it.title]));
  const add = () => {
    const name = kind.value;
    const { title, about, settings, more = [] } = KINDS[name];
    const [main, rest] = [settingsForm(settings), settingsForm([...more, ...COMMON])];
    const remove = () => {
      graders.delete(editor);
      editor.remove();
      kind.focus();
      changed();
    };
    const heading = h("h3", {}, h("span", {}, title, h("p", "quiet", about)), h("button", { class: "subtle", click: remove }, "Remove"));
    const editor = h("section", { class: "pane", "aria-label": title }, heading, settings.length > 0 && main.element, fold("More settings", rest.element));
    graders.set(editor, () => ({ kind: name, ...main.read(), ...rest.read() }));
    list.append(editor);
    main.element.querySelector("input")?.focus();
    changed();
  };
  const editing = [
    list,
    h("div", "toolbar", field("Kind of grader", kind), h("button", { click: add }, "Add grader")),
    fold("Prompt and output format", task.element),
  ];

  const show = () => {
    const badges = evals.find((it) => it.id === existing.value)?.graders.map((it) => {
      const subject = it.field_path ?? it.lane;
      return badge("plain", subject ? `${titleOf(it.kind)}: ${subject}` : titleOf(it.kind));
    });
    fill(panel, badges ? h("div", "row", badges) : editing);
  };
  const known = evals.map((it) => /** @type {const} */ ([it.id, it.name ?? it.id]));
  const existing = select([["", "A new set of graders"], ...known], route?.eval_gate.eval_id, { change: show });
  show();
  const read = () => {
    if (existing.value) return existing.value;
    if (!graders.size) throw new Error("Add at least one grader.");
    const all = [...graders.values()].map((read) => read());
    return { name: [...new Set(all.map((it) => titleOf(it.kind)))].join(", "), ...task.read(), graders: all };
  };
  return { content: [evals.length > 0 && h("div", "fields", field("Eval", existing)), panel], read };
}

/** @type {(settings: Setting[]) => Settings} */
function settingsForm(settings) {
  const controls = settings.map(control);
  const read = () => given(Object.fromEntries(controls.map(([, read], position) => [settings[position][0], read()])));
  return { element: h("div", "fields", controls.map(([element]) => element)), read };
}

/** A field, and how to read its value, which is empty or undefined if none was given. @type {(setting: Setting) => [HTMLElement, () => unknown]} */
function control([, label, shape, hint]) {
  if (shape === "flag") {
    const box = input({ type: "checkbox" });
    return [checkbox(label, box), () => box.checked || undefined];
  }
  const attributes = shape === "number" ? { type: "number", step: "any" } : { list: shape === "lane" && "configured-lanes" };
  const element = ["prose", "lines", "json"].includes(shape) ? textarea() : input(attributes);
  const read = () => {
    try {
      if (element.validity.badInput) throw new Error("it is not a number.");
      return element.value.trim() && parse(element.value, shape);
    } catch (error) {
      throw new Error(`${label}: ${message(error)}`, { cause: error });
    }
  };
  return [field(label, element, hint), read];
}

/** @type {(text: string, shape: Setting[2]) => unknown} */
function parse(text, shape) {
  switch (shape) {
    case "number":
      return Number(text);
    case "json":
      return JSON.parse(text);
    case "lane":
      return text.trim();
    case "lines":
      return text.split("\n").map((line) => line.trim()).filter(Boolean);
    case "range": {
      const ends = /^\s*(-?[\d.]+)\s*(?:to|-|–|,)\s*(-?[\d.]+)\s*$/.exec(text);
      if (!ends) throw new Error("write it like “1 to 5”.");
      return ends.slice(1).map(Number);
    }
    default:
      return text;
  }
}
