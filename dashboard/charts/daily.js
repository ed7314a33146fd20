// Spend by day, stacked by its purpose.

import { svg } from "../lib/dom.js";
import { dollars, money, words } from "../lib/format.js";
import { series } from "../parts/marks.js";
import { bottomTick, chart, leftAxis, legendItem, roundTicks, TICK_SPACING } from "./frame.js";

const DAY = 86_400_000;
const WIDEST_COLUMN = 48;
const dayName = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

/** @param {Api.Usage} usage Grouped by day and purpose. */
export function dailyChart({ from, to, data }) {
  const purposes = [...new Set(["production", ...data.map((row) => row.purpose ?? "production")])];
  const costs = new Map(data.map((row) => [`${row.day} ${row.purpose}`, dollars(row.cost)]));
  const days = Array.from({ length: (Date.parse(to) - Date.parse(from)) / DAY + 1 }, (_, position) => {
    const date = new Date(Date.parse(from) + position * DAY);
    const parts = purposes.map((purpose) => costs.get(`${date.toISOString().slice(0, 10)} ${purpose}`) ?? 0);
    return { name: dayName.format(date), parts, total: parts.reduce((sum, part) => sum + part, 0) };
  });
  const legend = purposes.map((purpose, position) =>
    legendItem(svg("rect", { class: `column ${series(position)}`, x: -5, y: -5, width: 10, height: 10, rx: 2 }), words(purpose)),
  );
  return chart(`Spend on each day from ${from} to ${to}.`, legend, (area) => {
    const [y, grid] = leftAxis(area, roundTicks(0, Math.max(...days.map((day) => day.total)), 5), money);
    const slot = (area.right - area.left) / days.length;
    const [width, every] = [Math.min(slot * 0.7, WIDEST_COLUMN), Math.ceil(TICK_SPACING / slot)];
    /** @param {number} position */
    const x = (position) => area.left + slot * (position + 0.5);
    const columns = days.map(({ name, parts }, position) => {
      let below = 0;
      const stack = parts.map((part, purpose) => {
        const [bottom, top] = [y(below), y((below += part))];
        return svg("rect", { class: `column ${series(purpose)}`, x: x(position) - width / 2, y: top, width, height: bottom - top });
      });
      return svg("g", {}, stack, position % every === 0 && bottomTick(area, x(position), name));
    });
    const stops = days.map(({ name, parts, total }, position) => {
      const lines = [`${name}: ${money(total)}`, ...parts.map((part, at) => `${words(purposes[at])} ${money(part)}`)];
      return { x: x(position), y: y(total), lines };
    });
    return { shapes: [grid, columns].flat(), stops };
  });
}
