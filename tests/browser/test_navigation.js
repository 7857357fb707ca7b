// Menus, links, history and tables.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { defineTest, waitUntil } from "./report_page.js";

const readView = (report) =>
  report.page.evaluate(() => ({
    menus: [...document.querySelectorAll("select")].map((menu) => menu.selectedOptions[0].text),
    text: document.querySelector("main").textContent,
  }));

/** Puppeteer misses Firefox's navigation events around the back-forward cache, so this polls. */
async function navigate({ page }, statement, condition) {
  await page.evaluate(`void setTimeout(() => ${statement})`);
  // Evaluation fails while the document is being replaced.
  await waitUntil(condition, () =>
    page.evaluate(`document.readyState === "complete" && Boolean(${condition})`).catch(() => false),
  );
}

defineTest("Back from another page, and a reload, restore menus and figures", async (report) => {
  for (const [name, ...choices] of [
    ["resnet", ["run", "2"]],
    ["resnet", ["unit-of", "max_pool"]],
    ["studies", ["measured", "second"], ["benchmark-measure", "time"], ["sweep-measure", "time"]],
  ]) {
    const { directory } = await report.open(name);
    const initial = await readView(report);
    for (const choice of choices) await report.selectOption(...choice);
    const expected = await readView(report);
    assert.notDeepEqual(expected.menus, initial.menus);
    writeFileSync(join(directory, "other.html"), "<!DOCTYPE html><title>other</title>");
    await navigate(report, 'location.assign("other.html")', 'document.title === "other"');
    await navigate(report, "history.back()", 'document.querySelector("select")');
    assert.deepEqual(await readView(report), expected);
    await report.page.evaluate("window.isStale = true");
    await navigate(
      report,
      "location.reload()",
      '!window.isStale && document.querySelector("select")',
    );
    assert.deepEqual(await readView(report), expected);
  }
});

defineTest("a row under Runs opens its run, and Back returns", async (report) => {
  await report.open("resnet");
  const initial = await readView(report);
  await report.page.click("#runs tbody tr:first-child a");
  assert.match(await report.getSelection("run"), /^2 /);
  assert.match(await report.getText("#summary"), /measured by a meter/);
  assert.equal(await report.page.evaluate(() => document.activeElement.id), "summary");
  await report.page.evaluate(() => history.back());
  await report.page.waitForSelector("#flame");
  assert.deepEqual(await readView(report), initial);
});

defineTest(
  "a link to a section keeps the view, and invalid parameters are ignored",
  async (report) => {
    await report.open("resnet", { fragment: "run=2&time=9,x&baseline=7" });
    await report.page.click("nav a[href='#kernels']");
    assert.equal(await report.page.evaluate(() => document.activeElement.id), "kernels");
    assert.equal(await report.getState("run"), "2");
    assert.doesNotMatch(await report.getText("#kernels"), /as zoomed/);
  },
);

defineTest("changing the benchmark keeps the measure", async (report) => {
  await report.open("studies");
  await report.selectOption("benchmark-measure", "time");
  await report.selectOption("benchmark", "Sten");
  assert.equal(await report.getSelection("benchmark-measure"), "time (s)");
  assert.match(await report.getText("#benchmarks svg"), /time \(s\)/);
});

defineTest("headings sort in both directions", async (report) => {
  await report.open("resnet");
  const sortByLaunches = async () => {
    await report.pressKeys("#kernels th:nth-child(7) button", "Enter");
    const rows = (await report.getRows("#kernels")).filter((row) => row.launches);
    return rows.map((row) => Number(row.launches.replace(",", "")));
  };
  const descending = await sortByLaunches();
  const ascending = descending.toSorted((a, b) => a - b);
  assert.deepEqual(descending, ascending.toReversed());
  assert.deepEqual(await sortByLaunches(), ascending);
});

defineTest("labels are distinct, and keyboard and touch open a full name", async (report) => {
  const fixture = await report.open("resnet", { width: 390 });
  const labels = (await report.getRows("#kernels")).map((row) => row.kernel);
  assert.equal(new Set(labels).size, labels.length);
  const isTruncated = (cells) => cells.some((cell) => cell.scrollWidth > cell.clientWidth + 1);
  assert.ok(!(await report.page.$$eval("#kernels td:first-child", isTruncated)));
  const names = fixture.query("select kernel from kernels where run = 1 order by time_s desc");
  await report.pressKeys("#kernels summary", "Enter");
  assert.equal(await report.getText("#kernels [open] code"), names[0].kernel);
  await report.page.keyboard.press("Tab");
  await report.page.keyboard.press("Enter");
  assert.equal(await report.page.evaluate(() => String(getSelection()).trim()), names[0].kernel);
  const [{ x, y }] = await report.getBoxes("#kernels tr:nth-child(2) summary");
  await report.page.touchscreen.tap(Math.round(x), Math.round(y));
  await report.page.waitForSelector("#kernels tr:nth-child(2) [open]");
  assert.equal(await report.getText("#kernels tr:nth-child(2) code"), names[1].kernel);
});
