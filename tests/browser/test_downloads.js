// SVG and CSV files, users' text, and the page's size.
import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { csvParse, sum } from "d3";
import { SPECIAL_TEXT } from "./fixtures.js";
import { assertNear, defineTest } from "./report_page.js";

const parseSvg = (report, text) =>
  report.page.evaluate((source) => {
    const root = new DOMParser().parseFromString(source, "image/svg+xml").documentElement;
    return {
      isValid: root instanceof SVGSVGElement && !root.querySelector("parsererror"),
      shapeCount: root.querySelectorAll("g > rect, g > path, circle").length,
      texts: [...root.querySelectorAll("text")].map((node) => node.textContent),
    };
  }, text);

defineTest("each chart downloads as a standalone SVG file and as CSV", async (report) => {
  for (const name of ["changed", "studies"]) {
    await report.open(name);
    const figures = await report.page.$$("figure");
    assert.ok(figures.length >= 3);
    for (const figure of figures) {
      const text = await report.download(await figure.$("[aria-label^='Download SVG']"));
      const { isValid, shapeCount, texts } = await parseSvg(report, text);
      assert.ok(isValid && shapeCount > 1);
      assert.doesNotMatch(text, /var\(|<style|NaN/);
      const legend = await figure.$$eval("li", (items) => items.map((item) => item.textContent));
      for (const label of legend) assert.ok(texts.includes(label), `${label} is not in the file`);
      const rows = csvParse(await report.download(await figure.$("[aria-label^='Download CSV']")));
      assert.ok(rows.length > 1);
    }
  }
});

defineTest("users' text stays text in the page, in SVG and in spreadsheets", async (report) => {
  const fixture = await report.open("specialText");
  const state = await report.page.evaluate(() => ({
    ran: "ran" in window,
    imageCount: document.images.length,
    requestCount: performance.getEntriesByType("resource").length,
    title: document.querySelector("#summary h2").textContent,
  }));
  assert.deepEqual(state, { ran: false, imageCount: 0, requestCount: 0, title: SPECIAL_TEXT });
  const svg = await parseSvg(report, await report.download("#flame [aria-label^='Download SVG']"));
  assert.ok(svg.isValid && svg.texts.some((text) => text.startsWith("=1+1</script>")));
  const [, expected] = fixture
    .runKernwatt("sql", "--format=csv", "select name from runs")
    .split("\n");
  assert.ok(expected.startsWith(`"'=1+1`));
  for (const section of ["#kernels", "#flame", "#runs"])
    assert.ok(
      (await report.download(`${section} [aria-label^='Download CSV']`)).includes(expected),
    );
  assert.match(readFileSync(fixture.pagePath, "utf8"), /Copyright [\d-]+ Observable, Inc/);
});

defineTest("a million launches and oversized lists fit in 5 MB", async (report) => {
  const { size } = statSync((await report.open("oversized")).pagePath);
  assert.ok(size > 3e6 && size < 5e6, `${size} bytes`);
  const omissions = (await report.getTexts("p"))
    .filter((text) => text.startsWith("Omitted"))
    .join();
  for (const list of ["notes", "smaller rows", "workloads", "results", "older runs' details"])
    assert.ok(omissions.includes(list), `${list} is not in: ${omissions}`);
  await report.pressKeys("#timeline .plot", "+");
  const rows = csvParse(await report.download("#kernels [aria-label^='Download CSV']"));
  assert.equal(rows.length, 200);
  assertNear(
    sum(rows, (row) => row["time (s)"]),
    0.25,
    0.1,
  );
  await report.page.click("#runs .toolbar button");
  assert.equal((await report.getRows("#runs")).length, 301);
});
