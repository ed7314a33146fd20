// The page and its settings live in the address's fragment, so every view can be linked to.

import { queryString } from "./api.js";

/** @typedef {{ id: string, query: URLSearchParams, signal: AbortSignal }} Visit `signal` fires when the page is left. */
/** @typedef {(visit: Visit) => Promise<import("./dom.js").Child>} Page */

/** @type {(segments: string[], query?: import("./api.js").Query) => string} */
export const href = (segments, query = {}) => `#/${segments.map(encodeURIComponent).join("/")}${queryString(query)}`;

export function current() {
  const [path = "", query] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/);
  return { segments: path.split("/").filter(Boolean).map(decoded), query: new URLSearchParams(query) };
}

/**
 * Records a page's settings without loading it again.
 * @param {import("./api.js").Query} query
 */
export function remember(query) {
  history.replaceState(null, "", href(current().segments, query));
}

/** @param {string} segment */
function decoded(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}
