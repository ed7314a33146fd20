// Asking for an admin key.

import { useKey } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field, input } from "../parts/forms.js";
import { code, notice } from "../parts/layout.js";
import { logo } from "../parts/shell.js";

/**
 * @param {string | null} refusal Why the last key did not do.
 * @param {() => void} retry
 */
export function signInPage(refusal, retry) {
  // No other characters can be sent in a header.
  const key = input({ type: "password", required: true, pattern: "[ -~]+", autocomplete: "current-password" });
  /** @param {SubmitEvent} event */
  const submit = (event) => {
    event.preventDefault();
    useKey(key.value.trim());
    retry();
  };
  const form = h(
    "form",
    { class: "card", submit },
    h("div", "brand", logo(), "Lanekeeper"),
    h("h1", {}, "Sign in"),
    refusal && notice("bad", refusal),
    field("Admin key", key, ["The secret of a key with ", code("admin = true"), ". It is kept until this tab closes."]),
    h("button", "primary", "Sign in"),
  );
  return h("main", "sign-in", form);
}
