// Uses the dashboard as a person would: dashboard.mjs '{"url": …, "key": …, "markup": …}'.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

const { url, key, markup } = JSON.parse(process.argv[2]);
const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });
const page = await browser.newPage();
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("request", (request) => request.url().startsWith(new URL(url).origin) || faults.push(request.url()));
page.setDefaultTimeout(60_000);

const link = (name) => page.getByRole("link", { name, exact: true }).click();
const button = (name) => page.getByRole("button", { name });
const sees = (text, within = page) => within.getByText(text).first().waitFor();

async function showsMarkupAsText(within) {
  await sees(markup, within);
  assert.equal(await page.locator("main b, main script, main img").count(), 0);
  assert.notEqual(await page.title(), "run");
}

await page.goto(url);
await page.getByLabel("Admin key").fill("not a key");
await page.keyboard.press("Enter");
await sees("not one of the gateway's keys");
await page.getByLabel("Admin key").fill(key);
await page.keyboard.press("Enter");

await sees("On fallback");
await link("app");
await page.getByLabel(/with 1 admission and 1 alarm/).waitFor();
await sees("Alarm", page.locator("g.mark.drifted"));
await link("Disagreements");
await showsMarkupAsText(page);

await link("Batches");
await sees("No batches yet");
await link("Evaluations");
await page.getByRole("link", { name: "New evaluation" }).first().click();
await page.getByText("Captured traffic", { exact: true }).click();
await page.getByLabel("Input contains").fill("nothing says this");
await sees("No rows match");
await page.getByLabel("Input contains").fill("question");
await page.getByLabel("Model", { exact: true }).fill("sim:best");
await page.getByRole("table", { name: "Preview" }).waitFor();
const lanes = ["sim:cheap", "sim:middle", "sim:tiny"];
for (const name of lanes) await page.getByRole("checkbox", { name }).check();
await button("Add grader").click();
await page.getByLabel("Judge", { exact: true }).fill("sim:judge");
await button("Estimate calls and cost").click();
await sees("Calls to judges");
await sees("of $100.00 this month");
await button(/^Run for about/).click();

await page.getByRole("heading", { name: "Judges" }).waitFor();
await page.getByRole("heading", { name: "Running" }).waitFor({ state: "detached" });
const row = (name) => page.getByRole("table", { name: "Lanes" }).getByRole("row", { name: new RegExp(`^${name}`) });
await sees("Baseline", row("sim:best"));
await sees("100%", row("sim:middle"));
await sees("0.000", row("sim:cheap"));
await page.getByRole("heading", { name: "Cost and quality" }).waitFor();

await link("Data");
await page.getByLabel("Show").selectOption("failures");
await page.locator("[aria-busy=false] tbody button").first().focus();
await page.keyboard.press("Enter");
const dialog = page.getByRole("dialog");
await sees("It has 0% of the expected answer's words.", dialog);
await showsMarkupAsText(dialog);
await page.keyboard.press("ArrowRight");
await sees(/^2 of /, dialog);
await page.keyboard.press("Escape");

for (const [name, text] of [["Batches", "Completed"], ["Spend", "sim:judge"], ["Events", "Lane drifted"]]) {
  await link(name);
  await page.getByRole("heading", { name, level: 1 }).waitFor();
  await sees(text, page.locator("main section"));
}
const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
const light = await background();
await page.getByLabel("Theme").selectOption("dark");
assert.notEqual(await background(), light);

assert.deepEqual(faults, []);
await browser.close();
