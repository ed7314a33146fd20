// What was spent, by day and by whom, against the budget.

import { dailyChart } from "../charts/daily.js";
import { remember } from "../lib/address.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, counted, dollars, money, percent } from "../lib/format.js";
import { latest } from "../lib/live.js";
import { field, input, segments } from "../parts/forms.js";
import { card, code, empty, heading, notice, stats } from "../parts/layout.js";
import { table } from "../parts/table.js";

/** @type {[string, string][]} */
const GROUPS = [["lane", "Lane"], ["route", "Route"], ["key", "Key"], ["project", "Project"], ["purpose", "Purpose"]];
const ROWS_SHOWN = 200;

/** @type {import("../lib/address.js").Page} */
export async function spendPage({ query, signal }) {
  let group = GROUPS.find(([name]) => name === query.get("by"))?.[0] ?? "lane";
  const change = () => report.updateAfterTyping();
  const [from, to] = ["from", "to"].map((name) => input({ type: "date", value: query.get(name), change }));
  const report = latest(signal, async (signal) => {
    const days = { from: from.value, to: to.value };
    remember({ ...days, by: group });
    /** @type {Api.Usage[]} */
    const [daily, grouped] = await Promise.all(["day,purpose", group].map((group_by) => get("usage", { ...days, group_by }, signal)));
    from.value ||= daily.from;
    to.value ||= daily.to;
    return draw(daily, grouped.data, group);
  });
  const groups = segments("Group by", GROUPS, group, (chosen) => {
    group = chosen;
    void report.update();
  });
  await report.update();
  const top = heading("Spend", { about: "Every call through the gateway, by UTC day." });
  return [top, h("div", "toolbar", field("From", from), field("To", to), groups), report.element];
}

/** @param {Api.Usage} usage */
export function budgetFigure({ monthly_budget, budget_left }) {
  if (!monthly_budget) return { label: "Budget left", value: "No limit", note: ["Set one with ", code("monthly_budget")] };
  return { label: "Budget left", value: money(budget_left), note: `of ${money(monthly_budget)} this month` };
}

/** @type {(daily: Api.Usage, rows: Api.UsageRow[], group: string) => import("../lib/dom.js").Child} */
function draw(daily, rows, group) {
  /** @param {"requests" | "errors" | "unpriced"} name */
  const sum = (name) => rows.reduce((total, row) => total + (row[name] ?? 0), 0);
  const total = dollars(daily.cost);
  const checking = daily.data.filter((row) => row.purpose !== "production").reduce((all, row) => all + dollars(row.cost), 0);
  const figures = stats([
    { label: "Spent", value: money(total), note: `${daily.from} to ${daily.to}` },
    { label: "Of which checking", value: money(checking), note: total > 0 && `${percent(checking / total)} of the spend` },
    { label: "Calls", value: count(sum("requests")), note: counted(sum("errors"), "error") },
    budgetFigure(daily),
  ]);
  if (!rows.length) return [figures, empty("Nothing spent on these days", "Point an app's base URL at this gateway, or choose other days.")];
  const dimension = /** @type {Api.Dimension} */ (group === "lane" ? "lane_key" : group);
  /** @type {import("../parts/table.js").Column<Api.UsageRow>[]} */
  const columns = [
    { title: GROUPS.find(([name]) => name === group)?.[1], cell: (row) => row[dimension] ?? h("span", "quiet", `No ${group}`) },
    { title: "Calls", class: "number", cell: (row) => count(row.requests ?? 0) },
    { title: "Errors", class: "number", cell: (row) => count(row.errors ?? 0) },
    { title: "Tokens in", class: "number", cell: (row) => count(row.input_tokens ?? 0) },
    { title: "Tokens out", class: "number", cell: (row) => count(row.output_tokens ?? 0) },
    { title: "Share", class: "number", cell: (row) => percent(total ? dollars(row.cost) / total : null) },
    { title: "Cost", class: "number", cell: (row) => h("span", { title: `$${row.cost.amount}` }, money(row.cost)) },
  ];
  const dearest = rows.toSorted((a, b) => dollars(b.cost) - dollars(a.cost)).slice(0, ROWS_SHOWN);
  const about = rows.length > ROWS_SHOWN && `The dearest ${ROWS_SHOWN} of ${count(rows.length)}.`;
  return [
    sum("unpriced") > 0 && notice("warn", `These amounts leave out ${counted(sum("unpriced"), "call")} to models with no known price.`),
    figures,
    card("By day", {}, dailyChart(daily)),
    card(`By ${group}`, { about }, table("Spend", columns, dearest)),
  ];
}
