// Signs in, then shows the page that the address names.

import { current, href } from "./lib/address.js";
import { ApiError, get, hasKey, useKey } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { message } from "./lib/format.js";
import { batchPage } from "./pages/batch.js";
import { batchesPage } from "./pages/batches.js";
import { dataPage } from "./pages/data.js";
import { disagreementsPage } from "./pages/disagreements.js";
import { evaluationsPage } from "./pages/evaluations.js";
import { eventsPage } from "./pages/events.js";
import { newEvaluationPage } from "./pages/new/page.js";
import { reportPage } from "./pages/report.js";
import { routePage } from "./pages/route.js";
import { routesPage } from "./pages/routes.js";
import { signInPage } from "./pages/sign-in.js";
import { spendPage } from "./pages/spend.js";
import { heading, notice } from "./parts/layout.js";
import { applyTheme, shell } from "./parts/shell.js";

/** `*` stands for a name or an id. @type {Map<string, import("./lib/address.js").Page>} */
const PAGES = new Map([
  ["routes", routesPage],
  ["routes/*", routePage],
  ["routes/*/disagreements", disagreementsPage],
  ["evaluations", evaluationsPage],
  ["evaluations/new", newEvaluationPage],
  ["evaluations/*", reportPage],
  ["evaluations/*/data", dataPage],
  ["batches", batchesPage],
  ["batches/*", batchPage],
  ["spend", spendPage],
  ["events", eventsPage],
]);

/** @type {(title: string, why: string) => HTMLElement[]} */
const failure = (title, why) => [
  heading(title, { back: ["Routes", href(["routes"])] }),
  notice("bad", why),
  h("div", {}, h("button", { click: () => location.reload() }, "Try again")),
];

/** @param {Api.Keys} keys */
function run(keys) {
  const { header, main, enter } = shell(keys);
  fill(document.body, header, main);
  let visit = new AbortController();
  const show = async () => {
    visit.abort();
    const { signal } = (visit = new AbortController());
    const { segments, query } = current();
    const [section = "routes", id = "", ...rest] = segments;
    const page = PAGES.get(segments.join("/") || section) ?? PAGES.get([section, "*", ...rest].join("/"));
    enter(section);
    main.ariaBusy = "true";
    const content = page
      ? await page({ id, query, signal }).catch((error) => failure("This page could not be loaded", message(error)))
      : failure("No such page", "The dashboard has nothing at this address.");
    if (signal.aborted) return;
    fill(main, content);
    main.ariaBusy = "false";
    document.title = `${main.querySelector("h1")?.textContent} · Lanekeeper`;
    scrollTo(0, 0);
    main.querySelector("h1")?.focus();
  };
  addEventListener("hashchange", show);
  addEventListener("pagehide", () => visit.abort());
  addEventListener("pageshow", (event) => event.persisted && show());
  // The key has been removed from the config.
  addEventListener("unauthorized", () => location.reload());
  return show();
}

async function start() {
  try {
    await run(await get("keys"));
  } catch (error) {
    if (!(error instanceof ApiError && [401, 403].includes(error.status))) {
      return fill(document.body, h("main", {}, failure("The dashboard could not start", message(error))));
    }
    const refusal = hasKey() ? error.message : null;
    useKey(null);
    fill(document.body, signInPage(refusal, start));
    document.querySelector("input")?.focus();
  }
}

applyTheme();
await start();
