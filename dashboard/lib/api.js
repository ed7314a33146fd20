// Calls to the gateway's public API.

const BASE = new URL("../../v1/", import.meta.url);
/** In session storage, so the key leaves with the tab and, unlike a cookie, is never sent unasked. */
const KEY = "lanekeeper.key";

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

export class ApiError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;

/** @param {string | null} key */
export function useKey(key) {
  if (key === null) sessionStorage.removeItem(KEY);
  else sessionStorage.setItem(KEY, key);
}

/**
 * A tag for paths, which keeps each value to one segment.
 * @param {TemplateStringsArray} parts
 * @param {string[]} values
 */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/**
 * Leaves out what is empty.
 * @param {Query} query
 */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/** @type {<T>(path: string, query?: Query, signal?: AbortSignal) => Promise<T>} */
export const get = async (path, query = {}, signal) => (await send(path + queryString(query), { signal })).json();

/** @type {<T>(path: string, body?: object, init?: RequestInit) => Promise<T>} */
export const post = async (path, body = {}, init = {}) => {
  const headers = new Headers(init.headers);
  if (!(body instanceof FormData)) headers.set("content-type", "application/json");
  const encoded = body instanceof FormData ? body : JSON.stringify(body);
  return (await send(path, { ...init, method: "POST", headers, body: encoded })).json();
};

/**
 * Deletes what is no longer needed, even as the page closes. A failure leaves it in place, which does no harm.
 * @param {string} path
 */
export function discard(path) {
  send(path, { method: "DELETE", keepalive: true }).catch(() => {});
}

/** @type {(path: string, filename: string) => Promise<void>} */
export async function download(path, filename) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await send(path, {})).blob());
  link.download = filename;
  link.click();
  URL.revokeObjectURL(link.href);
}

/** @type {(path: string, init: RequestInit) => Promise<Response>} */
async function send(path, init) {
  const [headers, key] = [new Headers(init.headers), sessionStorage.getItem(KEY)];
  if (key !== null) headers.set("authorization", `Bearer ${key}`);
  const response = await fetch(new URL(path, BASE), { ...init, headers, cache: "no-store" }).catch((error) => {
    throw init.signal?.aborted ? error : new ApiError(0, "The gateway cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  const answer = await response.json().catch(() => null);
  throw new ApiError(response.status, answer?.error?.message ?? `The gateway answered ${response.status}.`);
}
