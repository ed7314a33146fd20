// Picking lanes, from the config or the catalogue.

import { get } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { count, money } from "../../lib/format.js";
import { latest } from "../../lib/live.js";
import { field, input, segments, select } from "../../parts/forms.js";
import { badge } from "../../parts/marks.js";
import { table } from "../../parts/table.js";

const LANES_SHOWN = 100;

/**
 * @param {import("./page.js").Stock} stock
 * @param {Api.Route | undefined} route
 * @param {() => void} changed
 * @param {AbortSignal} signal
 * @returns {import("./page.js").Step<string[]>}
 */
export function lanesStep({ lanes: configured }, route, changed, signal) {
  const chosen = new Set(route?.eval_gate.lanes.map((lane) => lane.lane_key));
  let inCatalogue = !configured.length;
  const chips = h("div", { class: "row", role: "group", "aria-label": "Chosen lanes" });
  /** @type {(key: string, isChosen: boolean) => void} */
  const choose = (key, isChosen) => {
    if (isChosen) chosen.add(key);
    else chosen.delete(key);
    for (const box of results.element.querySelectorAll("input")) box.checked = chosen.has(box.value);
    showChosen();
    changed();
  };
  const showChosen = () => {
    /** @param {string} key */
    const chip = (key) => {
      const click = () => {
        choose(key, false);
        (chips.querySelector("button") ?? search).focus();
      };
      return h("button", { class: "chip", "aria-label": `Remove ${key}`, click }, key, "×");
    };
    fill(chips, chosen.size ? [...chosen].map(chip) : h("span", "quiet", "No lane is chosen yet."));
  };

  const search = input({ type: "search", placeholder: "Model or provider" });
  const [provider, creator] = [input({ placeholder: "Any" }), input({ placeholder: "Any" })];
  const context = select([["", "Any"], ["32000", "32,000 tokens"], ["128000", "128,000 tokens"], ["1000000", "1,000,000 tokens"]]);
  const price = input({ type: "number", min: 0, step: "any", placeholder: "Any" });
  const narrowing = [field("Provider", provider), field("Creator", creator), field("Context at least", context), field("Price at most ($)", price)];

  /** @type {(signal: AbortSignal) => Promise<Api.Lane[]>} */
  const find = async (signal) => {
    if (!inCatalogue) return configured.filter((lane) => lane.lane_key.toLowerCase().includes(search.value.trim().toLowerCase()));
    const names = { search: search.value.trim(), provider: provider.value.trim(), creator: creator.value.trim() };
    const filters = { catalogue: true, kind: "chat", ...names, min_context: context.value, max_price: price.value };
    return /** @type {Api.List<Api.Lane>} */ (await get("lanes", filters, signal)).data;
  };
  const results = latest(signal, async (signal) => {
    narrowing.forEach((it) => (it.hidden = !inCatalogue));
    const lanes = await find(signal);
    if (!lanes.length) return h("p", "quiet", inCatalogue ? "No model in the catalogue matches. Widen the filters." : "No configured lane matches. Try the catalogue.");
    return [
      h("div", "choices", laneTable(lanes.slice(0, LANES_SHOWN), chosen, choose)),
      lanes.length > LANES_SHOWN && h("p", "quiet", `These are ${LANES_SHOWN} of ${count(lanes.length)}. Search to find the others.`),
    ];
  });
  const scope = segments("Lanes to list", [["config", "Configured"], ["catalogue", "Catalogue"]], inCatalogue ? "catalogue" : "config", (it) => {
    inCatalogue = it === "catalogue";
    void results.update();
  });
  showChosen();
  void results.update();
  const filters = h("div", { class: "fields", input: results.updateAfterTyping }, field("Search", search), narrowing);
  const read = () => {
    if (!chosen.size) throw new Error("Choose at least one lane.");
    return [...chosen];
  };
  return { content: [h("search", "stack", scope, filters), results.element, chips], read };
}

/** @type {(lanes: Api.Lane[], chosen: Set<string>, choose: (key: string, isChosen: boolean) => void) => HTMLElement} */
function laneTable(lanes, chosen, choose) {
  /** @param {Api.Lane} lane */
  const pick = ({ lane_key: key, block, configured_provider }) => {
    const obstacle = block ? "Blocked" : configured_provider === false && "Provider not configured";
    const box = input({ type: "checkbox", value: key, checked: chosen.has(key), disabled: Boolean(obstacle), change: () => choose(key, box.checked) });
    return h("label", "check", box, key, obstacle && badge("plain", obstacle));
  };
  /** @type {import("../../parts/table.js").Column<Api.Lane>[]} */
  const columns = [
    { title: "Lane", cell: pick },
    lanes.some((lane) => lane.context_window) && { title: "Context", class: "number", cell: (lane) => count(lane.context_window) },
    { title: "Input", class: "number", cell: (lane) => money(lane.price?.input) },
    { title: "Output", class: "number", cell: (lane) => money(lane.price?.output) },
  ];
  return table("Lanes to choose from", columns, lanes);
}
