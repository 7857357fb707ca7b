// Dark mode, printing and accessibility.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import axe from "axe-core";
import { lab } from "d3";
import { defineTest } from "./report_page.js";

async function assertAccessible(frame, description) {
  await frame.evaluate(axe.source);
  const violations = await frame.evaluate(async () => {
    const results = await window.axe.run({ resultTypes: ["violations"] });
    return results.violations.map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 200)}`);
  });
  assert.deepEqual(violations, [], description);
}

defineTest("axe finds no accessibility violation", async (report) => {
  for (const [name, width] of [
    ["steps", 1200],
    ["calibration", 390],
    ["studies", 390],
  ]) {
    await report.open(name, { width });
    await assertAccessible(report.page, name);
  }
});

/** Opens a report, and returns its frame and a function that switches the preferred color scheme. */
async function openWithSchemeSwitch(report, name) {
  const { page } = report;
  const { directory } = await report.open(name);
  if (report.browserName === "Chromium")
    return [page, (value) => page.emulateMediaFeatures([{ name: "prefers-color-scheme", value }])];
  // Firefox cannot emulate the preference, but a frame takes it from its element's color-scheme.
  const path = join(directory, "frame.html");
  writeFileSync(path, "<!DOCTYPE html><iframe src=page.html width=1100 height=800></iframe>");
  await page.goto(String(pathToFileURL(path)));
  const setScheme = (scheme) =>
    page.$eval("iframe", (frame, value) => frame.style.setProperty("color-scheme", value), scheme);
  return [await (await page.$("iframe")).contentFrame(), setScheme];
}

defineTest("charts stay readable when dark mode is switched on", async (report) => {
  const [frame, setScheme] = await openWithSchemeSwitch(report, "resnet");
  for (const scheme of ["dark", "light"]) {
    await setScheme(scheme);
    await frame.waitForFunction(`matchMedia("(prefers-color-scheme: ${scheme})").matches`);
    const colors = await frame.evaluate(() => [
      getComputedStyle(document.querySelector("section")).backgroundColor,
      ...[...document.querySelectorAll("section:not(#flame) svg text")].map(
        (label) => getComputedStyle(label).fill,
      ),
    ]);
    const [background, ...labels] = colors.map((color) => lab(color).l);
    assert.equal(background < 50, scheme === "dark");
    assert.ok(labels.length > 50 && labels.every((label) => Math.abs(label - background) > 60));
    if (scheme === "dark") await assertAccessible(frame, "dark mode");
  }
});

defineTest("printing gives every row and column", async (report) => {
  const printText = async (name) => {
    const fixture = await report.open(name);
    writeFileSync(join(fixture.directory, "page.pdf"), await report.page.pdf({ format: "a4" }));
    return fixture.runProgram("pdftotext", "-layout", "page.pdf", "-");
  };
  const kernelText = await printText("resnet");
  const kernelRows = await report.getRows("#kernels");
  assert.equal(kernelText.match(/ W +([\d,]+ +)?(resolved|split by)/g).length, kernelRows.length);
  const sweepText = await printText("studies");
  assert.equal(sweepText.match(/a=\d b=\d.* stated/g).length, 72);
});
