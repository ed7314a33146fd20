// Building elements. A string is always a text node, so nothing that a model wrote can become markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | readonly (Leaf | readonly (Leaf | readonly Leaf[])[])[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} [attributes] A string is the class. A function listens for the event of its name.
 * @param {Child[]} children
 */
export function h(tag, attributes, ...children) {
  return dress(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes | string} [attributes]
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Replaces what an element holds.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  append(fragment, children);
  element.replaceChildren(fragment);
}

const FOCUSABLE = "a[href], button, input, select, textarea, summary, [tabindex]";

/**
 * Like `fill`, for a newer version of the same content: focus, folds and scroll positions stay where they were.
 * @param {Element} element
 * @param {Child[]} children
 */
export function refill(element, ...children) {
  /** @type {(selector: string) => HTMLElement[]} */
  const all = (selector) => [.../** @type {NodeListOf<HTMLElement>} */ (element.querySelectorAll(selector))];
  const focused = all(FOCUSABLE).findIndex((control) => control === document.activeElement);
  const open = all("details").map((fold) => fold.hasAttribute("open"));
  const scrolled = all(".scroller").map((scroller) => scroller.scrollLeft);
  fill(element, ...children);
  all("details").forEach((fold, position) => fold.toggleAttribute("open", open[position] ?? false));
  all(".scroller").forEach((scroller, position) => (scroller.scrollLeft = scrolled[position] ?? 0));
  all(FOCUSABLE)[focused]?.focus({ preventScroll: true });
}

/**
 * @template {Element} Made
 * @param {Made} element
 * @param {Attributes | string | undefined} attributes
 * @param {Child[]} children
 */
function dress(element, attributes = {}, children) {
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, String(value));
  }
  append(element, children);
  return element;
}

/** @type {(parent: ParentNode, child: Child | Child[]) => void} */
function append(parent, child) {
  if (Array.isArray(child)) child.forEach((each) => append(parent, each));
  else if (child instanceof Node) parent.append(child);
  else if (child !== false && child != null) parent.append(String(child));
}
