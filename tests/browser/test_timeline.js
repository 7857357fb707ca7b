// The charts over time, and what follows their zoom.
import assert from "node:assert/strict";
import { csvParse, sum } from "d3";
import { assertNear, defineTest, parseQuantity } from "./report_page.js";

const PLOT = "#timeline .plot";
const getZoom = async (report) => (await report.getState("time"))?.split(",").map(Number);

defineTest("a zoom between two meter readings shows the power at that time", async (report) => {
  const fixture = await report.open("resnet", { fragment: "run=2&time=0.26,0.28" });
  const readings = fixture.query(
    "select power_w from power_samples where run = 2 and abs(t_s - 0.26) < time_s / 2",
  );
  await report.pressKeys(PLOT, "Home");
  assertNear(
    parseQuantity(await report.getText(`${PLOT} .tooltip`), "W"),
    readings[0].power_w,
    0.2,
  );
  const [curve] = await report.getBoxes(`${PLOT} g[aria-label=line] path`);
  assert.ok(curve.width > 900, `the line is ${curve.width} px wide`);
});

defineTest("predicted power integrates to the run's energy", async (report) => {
  await report.open("resnet");
  const rows = csvParse(await report.download("[aria-label='Download CSV: Power over time']"));
  const energy_j = sum(rows, (row) => (row.end_s - row.start_s) * row.power_w);
  assertNear(energy_j, parseQuantity(await report.getText("#summary"), "J"), 0.3);
});

defineTest("the legend and the table follow the zoom", async (report) => {
  await report.open("phases");
  const getLegend = () => report.getTexts("#timeline figure:last-of-type li");
  assert.ok(!(await getLegend()).includes("k13"));
  assert.equal((await report.getRows("#kernels")).length, 13);
  await report.open("phases", { fragment: "time=0.95,1" });
  assert.deepEqual(await getLegend(), ["k13", "k12"]);
  assert.deepEqual(await report.getRows("#kernels"), [
    { kernel: "k13", time: "20 ms" },
    { kernel: "k12", time: "10 ms" },
  ]);
  await report.page.click("#timeline [aria-label='Reset the zoom']");
  assert.equal((await report.getRows("#kernels")).length, 13);
  await report.drag(PLOT, 0.07, 0.1);
  assert.deepEqual(await getLegend(), ["k1"]);
  assert.equal((await report.getRows("#kernels")).length, 1);
});

defineTest("a zoomed table has the launches' time and the chart's energy", async (report) => {
  const fixture = await report.open("resnet", { fragment: "time=0.1,0.12" });
  const [expected] =
    fixture.query(`select kernel, sum(min(start_s + time_s, 0.12) - max(start_s, 0.1))
    as time_s from launches where run = 1 and start_s < 0.12 and start_s + time_s > 0.1
    group by 1 order by 2 desc`);
  const rows = csvParse(await report.download("#kernels [aria-label^='Download CSV']"));
  assert.equal(rows[0].kernel, expected.kernel);
  assertNear(Number(rows[0]["time (s)"]), expected.time_s, 1.5);
  const power = csvParse(await report.download("[aria-label='Download CSV: Power over time']"));
  assertNear(
    sum(rows, (row) => row["energy (J)"]),
    sum(power, (row) => (row.end_s - row.start_s) * row.power_w),
    0.2,
  );
});

defineTest("a left drag zooms, and a right drag does not", async (report) => {
  await report.open("phases");
  // The browser's own menu would take the input that follows.
  await report.page.evaluate(() => addEventListener("contextmenu", (e) => e.preventDefault()));
  await report.drag(PLOT, 0.3, 0.5, "right");
  assert.equal(await getZoom(report), undefined);
  await report.drag(PLOT, 0.3, 0.5);
  const [start_s, end_s] = await getZoom(report);
  assertNear(end_s - start_s, 0.22, 5);
});

defineTest("the keyboard reads, zooms and pans the timeline", async (report) => {
  await report.open("phases");
  await report.pressKeys(PLOT, "ArrowRight");
  assert.match(await report.getText(`${PLOT} .tooltip`), /0\.00 to 0\.50 s\n100 W measured/);
  await report.pressKeys(PLOT, "ArrowRight", "+");
  assert.match(await report.getText(`${PLOT} .tooltip`), /300 W/);
  const [start_s, end_s] = await getZoom(report);
  assertNear(start_s, 0.375, 0.01);
  assertNear(end_s, 0.875, 0.01);
  await report.page.keyboard.down("Shift");
  await report.pressKeys(PLOT, "ArrowLeft");
  await report.page.keyboard.up("Shift");
  assertNear((await getZoom(report))[0], 0.125, 0.01);
  await report.pressKeys(PLOT, "0");
  assert.equal(await getZoom(report), undefined);
});

defineTest("a tap reads the timeline, and a swipe zooms it", async (report) => {
  await report.open("phases", { width: 390 });
  const [{ left, y }] = await report.getBoxes(PLOT);
  const { touchscreen } = report.page;
  await touchscreen.tap(Math.round(left + 100), Math.round(y));
  await report.page.waitForSelector(`${PLOT} .tooltip div`);
  assert.match(await report.getText(`${PLOT} .tooltip`), /100 W/);
  await touchscreen.touchStart(Math.round(left + 220), Math.round(y));
  for (const x of [250, 280]) await touchscreen.touchMove(Math.round(left + x), Math.round(y));
  await touchscreen.touchEnd();
  await report.page.waitForFunction(() => location.hash.includes("time="));
  const [start_s, end_s] = await getZoom(report);
  assert.ok(start_s > 0.5 && end_s < 1, `zoomed to ${start_s}, ${end_s}`);
});

defineTest("an nvprof trace has its launches where they ran", async (report) => {
  for (const fragment of ["run=1", "run=2"]) {
    await report.open("nvprof", { fragment });
    assert.match(await report.getText("#summary"), /took 1\.75 s/);
    const rows = csvParse(await report.download("#timeline [aria-label^='Download CSV']"));
    const starts = new Set(rows.map((row) => Number(row.start_s).toFixed(2)));
    assert.deepEqual([...starts], ["1.25", "1.50", "1.75"]);
    const [area] = await report.getBoxes("#timeline g[aria-label=area] path");
    assert.ok(area.bottom - area.top > 100);
  }
});
