// Captured requests on which a lane failed against the reference, with the two answers side by side.

import { path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { score, time } from "../lib/format.js";
import { gist, pane, request, said } from "../parts/content.js";
import { code, empty, fold } from "../parts/layout.js";
import { badge, laneName } from "../parts/marks.js";
import { pagedList } from "../parts/table.js";
import { routeHeading } from "./route.js";

/** @type {import("../lib/address.js").Page} */
export async function disagreementsPage({ id: name, signal }) {
  const source = { path: path`routes/${name}/disagreements`, query: { limit: 20 }, signal };
  return [routeHeading(name, "Disagreements"), await pagedList(source, draw)];
}

/** @param {Api.Disagreement[]} disagreements */
function draw(disagreements) {
  const advice = [
    "Prompts and answers are kept only if you ask. Set ",
    code("capture_rate"),
    " on this route, and captured requests that a lane gets wrong appear here.",
  ];
  if (!disagreements.length) return empty("No disagreements captured", advice);
  return disagreements.map(({ created_at, input, score: given, lane, reference }) =>
    h(
      "article",
      "card",
      h("header", {}, h("h2", "clamp", gist(input)), h("div", "row unbroken", badge("bad", `Score ${score(given)}`), h("span", "quiet", time(created_at)))),
      h(
        "div",
        "sides",
        pane(laneName(lane.lane_key), lane.output === null ? h("p", "quiet", "It rejected the request.") : said(lane)),
        reference && pane([laneName(reference.lane_key), badge("plain", "Reference")], said(reference)),
      ),
      fold("Full request", request(input)),
    ),
  );
}
