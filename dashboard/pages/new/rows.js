// Where an evaluation's rows come from, with a live count and a preview.

import { discard, get, path, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { count, counted } from "../../lib/format.js";
import { latest } from "../../lib/live.js";
import { gist, inputOf } from "../../parts/content.js";
import { checkbox, field, given, input, segments, select } from "../../parts/forms.js";
import { code, fold, notice } from "../../parts/layout.js";
import { table } from "../../parts/table.js";

/**
 * `read` gives a saved dataset's id, or the body that creates a dataset.
 * @typedef {import("./page.js").Step<Promise<string | object>>} Source
 */

const FORMATS = ["csv", "jsonl", "openai_evals", "openai_batch", "promptfoo", "braintrust", "langsmith", "inspect"];
const PREVIEW_ROWS = 5;
/** An upload is deleted when the form is left. This is for a browser that never gets to. */
const UPLOAD_SECONDS = 86_400;

/** The user has yet to choose something, which is not a fault to report in red. */
class Unchosen extends Error {}

/** @type {(stock: import("./page.js").Stock, route: Api.Route | undefined, signal: AbortSignal) => Source} */
export function rowsStep(stock, route, signal) {
  /** @type {Record<string, Source>} */
  const sources = { file: fromFile(signal), logs: fromLogs(stock, route), saved: fromSaved(stock.datasets) };
  let chosen = route ? "logs" : "file";
  const preview = latest(signal, async (signal) => {
    try {
      return await previewOf(await sources[chosen].read(), signal);
    } catch (error) {
      if (error instanceof Unchosen) return null;
      throw error;
    }
  });
  const panel = h("div", { class: "stack", input: preview.updateAfterTyping });
  /** @param {string} source */
  const choose = (source) => {
    fill(panel, sources[(chosen = source)].content);
    fill(preview.element);
    void preview.update();
  };
  choose(chosen);
  const switcher = segments("Source", [["file", "A file"], ["logs", "Captured traffic"], ["saved", "A saved dataset"]], chosen, choose);
  return { content: [switcher, panel, preview.element], read: () => sources[chosen].read() };
}

/** @type {(signal: AbortSignal) => Source} */
function fromFile(signal) {
  const [file, skip] = [input({ type: "file" }), input({ type: "checkbox" })];
  const format = select([["", "Detect"], ...FORMATS.map((name) => /** @type {const} */ ([name, name]))]);
  const [question, expected, id] = [0, 1, 2].map(() => input({ placeholder: "Detect" }));
  /** @type {{ of: File, id: Promise<string> } | undefined} */
  let upload;
  const discardUpload = () => upload?.id.then((id) => discard(path`files/${id}`), () => {});
  signal.addEventListener("abort", discardUpload);
  const read = async () => {
    const chosen = file.files?.[0];
    if (!chosen) throw new Unchosen("Choose a file of rows.");
    if (upload?.of !== chosen) {
      void discardUpload();
      upload = { of: chosen, id: send(chosen) };
    }
    const file_id = await upload.id.catch((error) => {
      upload = undefined;
      throw error;
    });
    const columns = given({ input: question.value, expected_output: expected.value, customer_item_id: id.value });
    return { name: chosen.name, file_id, columns, skip_unsupported_assertions: skip.checked, ...given({ source_format: format.value }) };
  };
  const columns = [field("Input column", question), field("Expected output column", expected), field("Id column", id)];
  return {
    read,
    content: [
      field("File", file, "CSV, JSON lines, or a file from OpenAI Evals, promptfoo, Braintrust, LangSmith or Inspect."),
      fold("How to read it", h("div", "fields", field("Format", format), columns), checkbox("Skip assertions that no grader can check", skip)),
    ],
  };
}

/** @param {File} file */
async function send(file) {
  const form = new FormData();
  form.set("purpose", "evals");
  form.set("expires_after[anchor]", "created_at");
  form.set("expires_after[seconds]", String(UPLOAD_SECONDS));
  form.set("file", file);
  return /** @type {{ id: string }} */ (await post("files", form)).id;
}

/** @type {(stock: import("./page.js").Stock, route: Api.Route | undefined) => Source} */
function fromLogs({ routes, keys }, chosenRoute) {
  /** @type {(names: (string | null)[], chosen?: string) => HTMLSelectElement} */
  const anyOf = (names, chosen) =>
    select([["", "Any"], ...[...new Set(names)].flatMap((name) => (name ? [/** @type {const} */ ([name, name])] : []))], chosen);
  const controls = {
    route: anyOf(routes.map((it) => it.name), chosenRoute?.name),
    model: input({ placeholder: "Any", list: "configured-lanes" }),
    key: anyOf(keys.map((it) => it.name)),
    project: anyOf(keys.map((it) => it.project)),
    input_contains: input(),
    output_contains: input(),
  };
  const [from, to] = [0, 1].map(() => input({ type: "datetime-local" }));
  const share = input({ type: "number", min: 0, max: 100, step: "any", value: 100 });
  /** @param {HTMLInputElement} local */
  const instant = (local) => local.value && new Date(local.value).toISOString();
  const read = async () => {
    if (!(share.valueAsNumber > 0 && share.valueAsNumber <= 100)) throw new Error("The sample must be above 0 and at most 100%.");
    const filters = given(Object.fromEntries(Object.entries(controls).map(([name, control]) => [name, control.value])));
    const from_logs = { ...filters, ...given({ from: instant(from), to: instant(to) }), sample_rate: share.valueAsNumber / 100 };
    return { name: controls.route.value ? `Traffic of ${controls.route.value}` : "Captured traffic", from_logs };
  };
  const fields = [
    field("Route", controls.route),
    field("Model", controls.model),
    field("From", from),
    field("To", to),
    field("Sample (%)", share),
    keys.length > 0 && [field("Key", controls.key), field("Project", controls.project)],
    field("Input contains", controls.input_contains),
    field("Output contains", controls.output_contains),
  ];
  const baseline = h("p", "quiet", "The logged answers join the comparison as its baseline, and are not run again.");
  return { read, content: [h("div", "fields", fields), baseline] };
}

/** @type {(datasets: Api.Dataset[]) => Source} */
function fromSaved(datasets) {
  const dataset = select(datasets.map((it) => [it.id, `${it.name ?? it.id} (${counted(it.row_count, "row")})`]));
  const none = h("p", "quiet", "None yet. Start from a file or from captured traffic, and its rows are saved here.");
  const read = async () => dataset.value || Promise.reject(new Unchosen("Choose a file or captured traffic: no dataset is saved."));
  return { read, content: datasets.length ? field("Dataset", dataset) : none };
}

/** @type {(source: string | object, signal: AbortSignal) => Promise<import("../../lib/dom.js").Child>} */
async function previewOf(source, signal) {
  const isSaved = typeof source === "string";
  /** @type {Api.Dataset} */
  const dataset = await (isSaved ? get(path`datasets/${source}`, {}, signal) : post("datasets", { ...source, dry_run: true }, { signal }));
  /** @type {Api.List<Api.Item>} */
  const { data: items } = isSaved ? await get(path`datasets/${source}/items`, { limit: PREVIEW_ROWS }, signal) : { data: dataset.preview ?? [] };
  if (!dataset.row_count) {
    return notice("info", ["No rows match. Widen the filters, or set ", code("capture_rate"), " on a route or a key to keep its traffic."]);
  }
  /** @type {(title: string, value: (item: Api.Item) => unknown) => import("../../parts/table.js").Column<Api.Item>} */
  const column = (title, value) =>
    items.some((item) => value(item) != null) && { title, class: "prose", cell: (item) => h("p", "clamp", gist(value(item))) };
  const columns = [column("Input", inputOf), column("Expected", (item) => item.expected_output), column("Logged answer", (item) => item.baseline?.output)];
  const notes = [
    dataset.expected_output_count > 0 && `${count(dataset.expected_output_count)} with an expected output`,
    dataset.skipped_assertion_count && `${counted(dataset.skipped_assertion_count, "assertion")} skipped`,
    dataset.skipped_log_count && `${counted(dataset.skipped_log_count, "log")} that cannot be sent again left out`,
    dataset.row_count > items.length && `the first ${items.length} are shown`,
  ];
  return [
    h("p", { role: "status" }, h("span", "strong", counted(dataset.row_count, "row")), h("span", "quiet", notes.map((note) => (note ? ` · ${note}` : null)))),
    h("div", "choices", table("Preview", columns, items)),
  ];
}
