// The graders that the form offers, and the settings of each. The gateway checks the values.

/**
 * `lines` is a list with an item on each line, and `range` is two numbers.
 * @typedef {"text" | "prose" | "number" | "flag" | "lines" | "json" | "lane" | "range"} Shape
 * @typedef {[name: string, label: string, shape: Shape, hint?: string]} Setting
 * @typedef {{ title: string, about: string, settings: Setting[], more?: Setting[] }} Kind
 */

/** @type {Setting} */
const JUDGE = ["lane", "Judge", "lane", "The lane that gives the verdicts"];
/** @type {Setting} */
const NEGATE = ["negate", "Pass when it is absent", "flag"];
/** @type {Setting} */
const ERROR_RATE = ["max_error_rate", "Highest error rate", "number"];
/** @type {Setting[]} */
const PROMPTS = [
  ["system", "System prompt", "prose"],
  ["user", "User prompt", "prose", "It sees {{item.input}}, {{item.expected_output}} and {{sample.output}}."],
];

/** @type {Setting[]} */
export const COMMON = [
  ["field_path", "JSON field", "text", "Such as lines[0].total"],
  ["extract", "Extract", "text", "A regex whose first group is the answer"],
  ["weight", "Weight", "number"],
];

/** @type {Record<string, Kind>} */
export const KINDS = {
  model_scorer: {
    title: "Model scorer",
    about: "A model scores each answer against the expected one, on a ready-made rubric or your own.",
    settings: [JUDGE],
    more: [
      ["criteria", "Criteria", "lines", "One on each line"],
      ...PROMPTS,
      ["range", "Range", "range", "Such as 1 to 5"],
      ["pass_threshold", "Passes at", "number"],
    ],
  },
  model_labeler: {
    title: "Model labeler",
    about: "A model says whether each answer meets your criteria, or gives it one of your labels.",
    settings: [JUDGE, ["criteria", "Criteria", "lines", "One on each line"]],
    more: [...PROMPTS, ["labels", "Labels", "lines", "One on each line"], ["passing_labels", "Labels that pass", "lines"]],
  },
  exact_match: { title: "Exact match", about: "Identical to the expected answer.", settings: [], more: [["value", "Or to this text", "text"]] },
  normalized_match: { title: "Normalized match", about: "The same apart from case, spacing and Unicode form.", settings: [] },
  numeric_tolerance: {
    title: "Numeric tolerance",
    about: "A number close enough to the expected one.",
    settings: [["absolute_tolerance", "Absolute tolerance", "number"], ["relative_tolerance", "Relative tolerance", "number"]],
  },
  contains: { title: "Contains", about: "Has this text in it, or else the expected answer.", settings: [["value", "Text", "text"], NEGATE] },
  regex: { title: "Regex", about: "The pattern matches somewhere in the answer.", settings: [["pattern", "Pattern", "text"], NEGATE] },
  json_schema: { title: "JSON schema", about: "JSON that fits this schema, or else the output schema.", settings: [["schema", "Schema", "json"]] },
  set_match: { title: "Set match", about: "A list with the expected items, in any order.", settings: [["min_f1", "Lowest F1", "number"]] },
  tool_call: {
    title: "Tool call",
    about: "The same tools, with the same arguments.",
    settings: [],
    more: [["ignore_args", "Arguments to ignore", "lines", "One on each line"]],
  },
  wer: { title: "Word error rate", about: "Few enough words differ.", settings: [ERROR_RATE] },
  cer: { title: "Character error rate", about: "Few enough characters differ.", settings: [ERROR_RATE] },
  embedding_similarity: {
    title: "Embedding similarity",
    about: "Close enough in meaning.",
    settings: [["lane", "Embedding lane", "lane"], ["min_similarity", "Lowest similarity", "number"]],
  },
};
