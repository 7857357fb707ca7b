// The summary, the flame graph and the comparison give the numbers of the commands.
import assert from "node:assert/strict";
import { sum } from "d3";
import { assertNear, defineTest, parseQuantity } from "./report_page.js";

const roundPercent = (percent) => `${Number(percent.toFixed(1))}%`;

function readPredictions(fixture) {
  fixture.runKernwatt("predict", "--run", "1");
  return fixture.query("select * from latest_predictions order by energy_j desc");
}

defineTest("the summary has predict's joules, consumers and idle share", async (report) => {
  const rows = readPredictions(await report.open("resnet"));
  const total_j = sum(rows, (row) => row.energy_j);
  const [energy] = await report.getTexts("#summary .answer");
  assertNear(parseQuantity(energy, "J"), total_j, 0.3);
  assert.match(energy, /predicted for the board from counters.*90% interval/);
  const consumers = await report.getTexts("#summary li");
  assert.equal(consumers.length, 3);
  consumers.forEach((text, index) => {
    assertNear(parseQuantity(text, "J"), rows[index].energy_j, 0.3);
  });
  const idle = rows.find((row) => row.kind === "idle");
  const idleShare = `took ${roundPercent((100 * idle.energy_j) / total_j)} of the energy`;
  assert.ok((await report.getText("#summary")).includes(idleShare));
  assert.equal((await report.getRows("#kernels")).length, rows.length);
});

defineTest("the summary has advise's clocks and power limit", async (report) => {
  for (const name of ["resnet", "steps"]) {
    const fixture = await report.open(name, { fragment: "run=1" });
    const [advice] = fixture.readRows("advise", "--run", "1");
    const describeChange = (saving, slowdown) =>
      `saves ${roundPercent(saving)} of the energy, and is ${roundPercent(slowdown)} slower`;
    const summary = (await report.getText("#summary")).replaceAll(/ \(± .*?\)/g, "");
    for (const expected of [
      advice.advice === "change nothing"
        ? "Keep the clocks"
        : `core ${advice.core_mhz} MHz, memory ${advice.mem_mhz} MHz ${describeChange(advice.energy_saving_percent, advice.slowdown_percent)}`,
      `limit of ${advice.power_limit_w} W ${describeChange(advice.limit_saving_percent, advice.limit_slowdown_percent)}`,
    ])
      assert.ok(summary.includes(expected), `${expected} is not in: ${summary}`);
  }
});

defineTest("a metered run names its meter, and has no prediction", async (report) => {
  const fixture = await report.open("resnet", { fragment: "run=2" });
  const [{ energy_j }] = fixture.query("select measured_energy_j energy_j from runs where run = 2");
  const summary = await report.getText("#summary");
  assertNear(parseQuantity(summary, "J"), energy_j, 0.3);
  assert.match(summary, /measured by a meter of the board.*longest kernels.*idle for/s);
  assert.doesNotMatch(summary, /predicted/);
});

defineTest("joules that come from temperatures say so", async (report) => {
  const fixture = await report.open("temperatures");
  fixture.runKernwatt("predict", "--run", "5");
  const [{ energy_j }] = fixture.query("select sum(energy_j) as energy_j from latest_predictions");
  const summary = await report.getText("#summary");
  assertNear(parseQuantity(summary, "J"), energy_j, 0.1);
  assert.match(summary, /predicted for the board from temperature \(/);
});

defineTest("a metered twin is compared by mean power, in percent", async (report) => {
  const fixture = await report.open("resnet");
  readPredictions(fixture);
  const [{ percent }] = fixture.query(`select 100 * (p.predicted_energy_j / p.time_s /
    (m.measured_energy_j / m.time_s) - 1) as percent from runs p, runs m where p.run = 1 and m.run = 2`);
  const expected = `${roundPercent(Math.abs(percent))} ${percent > 0 ? "higher" : "lower"}`;
  const summary = await report.getText("#summary");
  assert.ok(summary.includes(`mean power is ${expected}`), summary);
  assert.match(summary, /24\.3% more launches/);
  assert.doesNotMatch(summary, /287 J/);
  const [headline] = await report.getTexts("#comparison .answer");
  assert.ok(headline.includes(`mean power is ${expected}`), headline);
});

defineTest(
  "a replayed run is not compared with its twin, and excludes replay time",
  async (report) => {
    const rows = readPredictions(await report.open("replayed"));
    const time_s = sum(rows, (row) => row.time_s);
    const summary = await report.getText("#summary");
    assert.match(summary, /launches per second, so the two are not comparable/);
    const idle_s = rows.find((row) => row.kind === "idle").time_s;
    assert.ok(summary.includes(`idle for ${roundPercent((100 * idle_s) / time_s)}`), summary);
    const power = (await report.getRows("#comparison")).find((row) => row.total === "mean power");
    assertNear(
      parseQuantity(power["run 1 · predicted · board"], "W"),
      sum(rows, (row) => row.energy_j) / time_s,
      0.5,
    );
  },
);

defineTest("a run with no model says why, and its power is not called measured", async (report) => {
  await report.open("unpredictable");
  const text = await report.getText("#summary, #timeline");
  assert.match(text, /There is no prediction: there is no model for Card.*read with counters on/s);
  assert.doesNotMatch(text, /measured/);
});

defineTest("every unit and quality is explained, and the units add up", async (report) => {
  const rows = readPredictions(await report.open("resnet"));
  const terms = await report.getTexts("dt");
  const labels = await report.getTexts("#units g[aria-label=text]:last-of-type text");
  assert.ok(labels.includes("static") && labels.includes("issue"));
  for (const term of [...labels, "resolved", ...rows.map((row) => row.quality)])
    assert.ok(terms.includes(term), `${term} is not explained`);
  const values = await report.getTexts("#units g[aria-label=text]:nth-last-of-type(2) text");
  assertNear(
    sum(values, (text) => parseQuantity(text, "J")),
    sum(rows, (row) => row.energy_j),
    0.3,
  );
});

defineTest("the flame graph searches full names, and zooms into a frame", async (report) => {
  const rows = readPredictions(await report.open("resnet"));
  const matches = rows.filter((row) => row.kernel?.includes("cudnn"));
  await report.page.type("#flame input", "CUDNN");
  const result = await report.getText("#flame output");
  assert.ok(result.startsWith(`${matches.length} matching`), result);
  assertNear(
    parseQuantity(result, "J"),
    sum(matches, (row) => row.energy_j),
    0.5,
  );
  const [root, first] = await report.getBoxes("#flame rect");
  assertNear(first.width / root.width, rows[0].energy_j / sum(rows, (row) => row.energy_j), 1);
  await report.page.mouse.click(first.x, first.y);
  const widths = (await report.getBoxes("#flame rect")).map((box) => Math.round(box.width));
  assert.deepEqual(widths, [Math.round(root.width), Math.round(root.width)]);
  await report.pressKeys("#flame .plot", "-");
  assert.ok((await report.getBoxes("#flame rect")).length > 20);
});

defineTest("two runs are compared as compare does, the largest change first", async (report) => {
  const fixture = await report.open("changed");
  const [reduction, growth] = fixture.readRows("compare", "1", "2", "--by", "kernel");
  const rows = (await report.getRows("#comparison")).filter((row) => row.kernel);
  assert.match(rows[0].kernel, /nchwToNhwc/);
  assert.match(rows[1].kernel, /max_pool/);
  assertNear(parseQuantity(rows[0].change, "J"), reduction.growth_j, 0.5);
  assertNear(parseQuantity(rows[1].change, "J"), growth.growth_j, 0.5);
  assertNear(parseQuantity(rows[1]["90% interval"], "J"), growth.growth_lo_j, 0.5);
  const ratio = fixture.readRows("compare", "1", "2").at(-1).energy_ratio;
  const getHeadline = () => report.getText("#comparison .answer");
  assert.ok((await getHeadline()).includes(`${roundPercent(100 * (1 - ratio))} less energy`));
  await report.selectOption("run", "1");
  assert.ok((await getHeadline()).includes(`${roundPercent(100 * (1 / ratio - 1))} more energy`));
  const [swapped] = (await report.getRows("#comparison")).filter((row) => row.kernel);
  assertNear(parseQuantity(swapped.change, "J"), -reduction.growth_j, 0.5);
});
