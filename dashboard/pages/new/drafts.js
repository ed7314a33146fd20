// An estimate needs a stored dataset and a stored eval. Those made for one are deleted again unless a run uses them.

import { discard, post } from "../../lib/api.js";

/**
 * @param {"datasets" | "evals"} collection
 * @param {AbortSignal} signal Fires when the form is left.
 */
export function draftIn(collection, signal) {
  /** @type {{ body: string, id: string } | undefined} */
  let draft;
  let isKept = false;
  const drop = () => {
    if (draft && !isKept) discard(`${collection}/${draft.id}`);
    [draft, isKept] = [undefined, false];
  };
  signal.addEventListener("abort", drop);
  return {
    /** @param {string | object} source An id, or the body that creates one. */
    async idOf(source) {
      const body = JSON.stringify(source);
      if (draft?.body === body) return draft.id;
      drop();
      if (typeof source === "string") return source;
      const { id } = /** @type {{ id: string }} */ (await post(collection, source));
      draft = { body, id };
      if (signal.aborted) drop();
      return id;
    },
    /** @param {boolean} isUsed */
    keep(isUsed) {
      isKept = isUsed;
    },
  };
}
