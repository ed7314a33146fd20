// What surrounds every page: the sections, the theme, and who is signed in.

import { href } from "../lib/address.js";
import { hasKey, useKey } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { select } from "./forms.js";

const SECTIONS = ["routes", "evaluations", "batches", "spend", "events"];
const THEME = "lanekeeper.theme";

export const logo = () => h("img", { src: new URL("../icon.svg", import.meta.url).href, alt: "", width: 26, height: 26 });

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "system";
}

/** @param {Api.Keys} keys */
export function shell(keys) {
  const main = h("main", { tabindex: -1 });
  const links = SECTIONS.map((name) => h("a", { href: href([name]) }, words(name)));
  const theme = select([["system", "System theme"], ["light", "Light"], ["dark", "Dark"]], localStorage.getItem(THEME), {
    "aria-label": "Theme",
    change: () => {
      localStorage.setItem(THEME, theme.value);
      applyTheme();
    },
  });
  const signOut = () => {
    useKey(null);
    location.reload();
  };
  const who = keys.data.find((key) => key.current);
  const header = h(
    "header",
    "top",
    h("button", { class: "skip", click: () => main.focus() }, "Skip to the content"),
    h("a", { class: "brand", href: href(["routes"]) }, logo(), "Lanekeeper"),
    h("nav", { "aria-label": "Sections" }, links),
    h(
      "div",
      "row",
      who && h("span", "quiet", `${who.name} · ${keys.org}`),
      theme,
      hasKey() && h("button", { class: "subtle", click: signOut }, "Sign out"),
    ),
  );
  /** @param {string} section */
  const enter = (section) => links.forEach((link, at) => (link.ariaCurrent = SECTIONS[at] === section ? "page" : null));
  return { header, main, enter };
}
