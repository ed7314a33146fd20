// Tables, and lists that the API gives a page at a time.

import { get } from "../lib/api.js";
import { h, refill } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { action } from "./forms.js";

/** @typedef {import("../lib/dom.js").Child} Child */
/**
 * @template T
 * @typedef {{ title: Child, cell: (row: T, position: number) => Child, class?: string } | false} Column
 */

/**
 * @template T
 * @param {string} label
 * @param {Column<T>[]} columns
 * @param {T[]} rows
 * @param {(row: T, position: number) => import("../lib/dom.js").Attributes} [rowAttributes]
 */
export function table(label, columns, rows, rowAttributes) {
  const shown = columns.filter((column) => column !== false);
  const head = h("tr", {}, shown.map((column) => h("th", { scope: "col", class: column.class }, column.title)));
  const body = rows.map((row, position) =>
    h("tr", rowAttributes?.(row, position), shown.map((column) => h("td", { class: column.class }, column.cell(row, position)))),
  );
  return h("div", "scroller", h("table", { "aria-label": label }, h("thead", {}, head), h("tbody", {}, body)));
}

/**
 * A list, newest first. It stays current until older pages are asked for.
 * @template T
 * @param {{ path: string, query: import("../lib/api.js").Query, signal: AbortSignal }} source
 * @param {(items: T[]) => Child} draw
 */
export async function pagedList({ path, query, signal }, draw) {
  /** @type {(after?: string | null) => Promise<Api.List<T>>} */
  const load = (after) => get(path, { ...query, after }, signal);
  const [element, paging] = [h("div", "stack"), new AbortController()];
  /** @type {(items: T[], page: Api.List<T>) => Child[]} */
  const show = (items, page) => {
    const older = async () => {
      const next = await load(page.last_id);
      paging.abort();
      refill(element, ...show([...items, ...next.data], next));
    };
    return [draw(items), page.has_more && h("div", "centre", action("Show older", older))];
  };
  const first = await live(AbortSignal.any([signal, paging.signal]), load, (page) => h("div", "stack", ...show(page.data, page)));
  element.append(...first);
  return element;
}
