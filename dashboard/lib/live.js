// Content that follows the gateway, or a form, without an older answer ever replacing a newer one.

import { notice } from "../parts/layout.js";
import { fill, h, refill } from "./dom.js";
import { message } from "./format.js";

const REFRESH_MS = 5000;
/** Long enough to finish a word. */
const TYPING_MS = 250;

/**
 * Draws the data, and again whenever it has changed.
 * @template T
 * @param {AbortSignal} signal
 * @param {() => Promise<T>} load
 * @param {(data: T) => import("./dom.js").Child} draw
 * @param {(data: T) => number | null} [pause] Milliseconds until the next look, or null if nothing more will change.
 */
export async function live(signal, load, draw, pause = () => REFRESH_MS) {
  let data = await load();
  const [trouble, content] = [h("div", "stack"), h("div", "stack", draw(data))];
  const isInUse = () =>
    content.matches(":active") || (getSelection()?.type === "Range" && content.contains(getSelection()?.anchorNode ?? null));
  const follow = async () => {
    for (let wait = pause(data); wait !== null; wait = pause(data)) {
      await new Promise((resolve) => setTimeout(resolve, wait));
      if (signal.aborted) return;
      if (document.hidden) continue;
      try {
        const latest = await load();
        fill(trouble);
        if (isInUse() || JSON.stringify(latest) === JSON.stringify(data)) continue;
        refill(content, draw((data = latest)));
      } catch (error) {
        fill(trouble, notice("warn", `${message(error)} This page is out of date until it answers again.`));
      }
    }
  };
  void follow();
  return [trouble, content];
}

/**
 * An element that shows the result of the latest call to `update`, or its error.
 * @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<import("./dom.js").Child>} load
 */
export function latest(signal, load) {
  const element = h("div", "stack");
  let turn = new AbortController();
  const update = async (delay = 0) => {
    turn.abort();
    turn = new AbortController();
    const mine = AbortSignal.any([signal, turn.signal]);
    element.ariaBusy = "true";
    if (delay) await new Promise((resolve) => setTimeout(resolve, delay));
    if (mine.aborted) return;
    const content = await load(mine).catch((error) => notice("bad", message(error)));
    if (mine.aborted) return;
    refill(element, content);
    element.ariaBusy = "false";
  };
  return { element, update: () => update(), updateAfterTyping: () => update(TYPING_MS) };
}
