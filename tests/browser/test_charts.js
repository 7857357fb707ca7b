// Tooltips and labels of charts.
import assert from "node:assert/strict";
import { csvParse, extent } from "d3";
import { defineTest } from "./report_page.js";

defineTest("each point of the Pareto front has its own clocks as tooltip", async (report) => {
  await report.open("resnet");
  const rows = csvParse(await report.download("#clocks [aria-label^='Download CSV']"));
  const front = rows.filter((row) => row.series === "Pareto front");
  const dots = await report.getBoxes("#clocks g[aria-description='Pareto front'] circle");
  assert.ok(front.length > 10);
  assert.equal(dots.length, front.length);
  const [plot] = await report.page.$$eval("#clocks .plot", (nodes) => [nodes[0].clientWidth]);
  const [left, right] = extent(dots, (dot) => dot.x);
  assert.ok(right - left > plot / 2, `the front is ${right - left} px wide`);
  for (const [index, { x, y }] of dots.entries()) {
    await report.page.mouse.move(Math.round(x), Math.round(y));
    const expected = `core ${front[index].core_mhz} MHz, memory ${front[index].mem_mhz} MHz`;
    await report.page.waitForFunction(
      (text) => document.querySelector("#clocks .tooltip div")?.textContent === text,
      {},
      expected,
    );
  }
});

defineTest("the keyboard reads and zooms a scatter chart", async (report) => {
  await report.open("studies");
  const plot = "#measured-clocks .plot";
  await report.pressKeys(plot, "Home", "ArrowRight");
  assert.equal(await report.getText(`${plot} .tooltip`), "core 800 MHz\n2 s\n500 J");
  assert.equal((await report.getBoxes(`${plot} circle`)).length, 4);
  await report.pressKeys(plot, "+", "+");
  assert.equal((await report.getBoxes(`${plot} circle`)).length, 1);
  assert.match(await report.getText(`${plot} .tooltip`), /core 800 MHz/);
});

defineTest("a dense scatter's tooltip has one point, and fits a narrow screen", async (report) => {
  await report.open("calibration", { width: 390 });
  const dots = await report.getBoxes("#models circle");
  assert.ok(dots.length > 90);
  for (const { x, y } of [dots[0], dots[10], dots[50], dots.at(-1)]) {
    await report.page.touchscreen.tap(Math.round(x), Math.round(y));
    await report.page.waitForSelector("#models .tooltip div");
    const { left, right, top, bottom, childElementCount } = await report.page.$eval(
      "#models .tooltip",
      (node) => ({
        ...node.getBoundingClientRect().toJSON(),
        childElementCount: node.children.length,
      }),
    );
    assert.equal(childElementCount, 3);
    assert.ok(left >= 0 && right <= 390 && top >= 0 && bottom <= 900);
  }
});

defineTest("no label is clipped, and the page does not scroll sideways", async (report) => {
  for (const [name, fragment] of [
    ["resnet", "time=0.2,0.25"],
    ["changed"],
    ["studies"],
    ["calibration"],
  ])
    for (const width of [390, 1200]) {
      await report.open(name, { width, fragment });
      const clipped = await report.page.$$eval(".plot text", (labels) =>
        labels
          .filter((label) => {
            const inner = label.getBoundingClientRect();
            const outer = label.closest("svg").getBoundingClientRect();
            return (
              label.textContent && (inner.left < outer.left - 1 || inner.right > outer.right + 1)
            );
          })
          .map((label) => label.textContent),
      );
      assert.deepEqual(clipped, [], `${name} at ${width} px`);
      assert.ok((await report.page.evaluate(() => document.documentElement.scrollWidth)) <= width);
    }
});

defineTest("charts are redrawn for a new window width", async (report) => {
  await report.open("phases");
  await report.page.setViewport({ width: 500, height: 900 });
  await report.page.waitForFunction(
    () => document.querySelector("svg").getAttribute("width") < 500,
  );
});

defineTest("an idle workload's time does not depend on the clock", async (report) => {
  await report.open("calibration");
  await report.selectOption("workload", "idle_without_context");
  const rows = csvParse(await report.download("#clocks [aria-label^='Download CSV']"));
  const [shortest, longest] = extent(rows, (row) => Number(row.time_s));
  assert.ok(rows.length > 1 && longest / shortest < 1.05, `from ${shortest} to ${longest} s`);
});
