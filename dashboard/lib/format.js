// Numbers, times and names in words.

export const NONE = "–";

const whole = new Intl.NumberFormat("en-US");
const cents = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });
const fraction = new Intl.NumberFormat("en-US", {
  style: "currency",
  currency: "USD",
  minimumSignificantDigits: 2,
  maximumSignificantDigits: 3,
});
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @typedef {number | null | undefined} Figure */

/** @param {Figure} value */
export const count = (value) => (value == null ? NONE : whole.format(value));

/** @type {(value: number, noun: string, plural?: string) => string} */
export const counted = (value, noun, plural = `${noun}s`) => `${count(value)} ${value === 1 ? noun : plural}`;

/** Rounded down, like the gate's reasons, so that a score under the bar never seems to reach it. @param {number} value */
const floored = (value) => Math.floor(value * 1000 + 1e-9) / 1000;

/** @param {Figure} value */
export const score = (value) => (value == null ? NONE : floored(value).toFixed(3));

/** @param {Figure} value */
export const percent = (value) => (value == null ? NONE : `${Number((floored(value) * 100).toFixed(1))}%`);

/** For display only: the API's amounts are exact, and these are not. @param {Api.Money | null | undefined} money */
export const dollars = (money) => Number(money?.amount ?? 0);

/** @param {Api.Money | Figure} value */
export function money(value) {
  if (value == null) return NONE;
  const amount = typeof value === "number" ? value : dollars(value);
  return (amount === 0 || Math.abs(amount) >= 0.1 ? cents : fraction).format(amount);
}

/** @param {Figure} value */
export function seconds(value) {
  if (value == null) return NONE;
  return value < 1 ? `${Math.round(value * 1000)} ms` : `${value.toFixed(value < 10 ? 2 : 1)} s`;
}

/** @param {number | string} at Seconds since 1970, or RFC 3339. */
export const time = (at) => moment.format(new Date(typeof at === "number" ? at * 1000 : at));

/** `in_progress` as "In progress". @param {string} name */
export const words = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll(/[_.]/g, " ");

/** @param {{ metric: Api.Metric, min_score: number }} terms */
export const bar = ({ metric, min_score }) => `${metric === "score" ? "mean score" : "pass rate"} ≥ ${min_score}`;

/** @param {unknown} error */
export const message = (error) => (error instanceof Error ? error.message : String(error));
