// NVTX ranges and PyTorch operators in the flame graph, on the timeline and in comparisons.
import assert from "node:assert/strict";
import { csvParse, sum } from "d3";
import { assertNear, defineTest, parseQuantity } from "./report_page.js";

defineTest("the flame graph nests ranges and kernels, with predict's joules", async (report) => {
  const fixture = await report.open("steps");
  fixture.runKernwatt("predict", "--run", "2");
  const frames = csvParse(await report.download("#flame [aria-label^='Download CSV']"));
  const findEnergy = (parents, name) =>
    Number(frames.find((frame) => frame.parents === parents && frame.name === name).energy_j);
  const ranges = fixture.query("select * from ranges where run = 2 and energy_j > 0");
  assert.ok(ranges.some((range) => range.depth > 0));
  for (const { path, range, energy_j } of ranges)
    assertNear(findEnergy(path.split(" > ").slice(0, -1).join(" > "), range), energy_j, 0.1);
  const [{ path, kernel, energy_j }] = fixture.query(`select * from range_kernels
    where run = 2 and path glob '* > forward' and kind = 'kernel' order by energy_j desc limit 1`);
  assertNear(findEnergy(path, kernel), energy_j, 0.1);
  await report.page.type("#flame input", "forward");
  const forward = ranges.find((range) => range.range === "forward");
  assert.ok(parseQuantity(await report.getText("#flame output"), "J") > 0.99 * forward.energy_j);
});

defineTest("the flame graph nests ranges, modules, operators and kernels", async (report) => {
  const fixture = await report.open("operators");
  fixture.runKernwatt("predict");
  const frames = csvParse(await report.download("#flame [aria-label^='Download CSV']"));
  const sumEnergy = (predicate) => sum(frames.filter(predicate), (frame) => Number(frame.energy_j));
  const queryEnergy = (condition) =>
    fixture.query(`select sum(energy_j) as j from operators where ${condition}`)[0].j;
  const linear = "Net > layers.1 > mlp > up > aten::linear";
  assert.ok(frames.some(({ parents }) => parents.endsWith(`step > forward > ${linear}`)));
  assertNear(
    sumEnergy(({ parents }) => parents.endsWith(linear)),
    queryEnergy("module = 'layers.1.mlp.up' and pass = 'forward'"),
    0.5,
  );
  assertNear(
    sumEnergy(({ kind, name }) => kind === "module" && name === "layers.1"),
    queryEnergy("root = 'Net'"),
    0.5,
  );
  assert.match(await report.getText("#flame"), /range\s*module\s*operator\s*kernel/);
  await report.page.type("#flame input", "aten::linear");
  assertNear(
    parseQuantity(await report.getText("#flame output"), "J"),
    queryEnergy("operator = 'aten::linear'"),
    1,
  );
});

defineTest("ranges lie on the timeline, and selecting one zooms to it", async (report) => {
  const fixture = await report.open("steps");
  const instances = fixture.query(`select path, start_s, end_s from instance
    join nvtx_range r on r.id = nvtx_range where card = 2 order by depth, start_s`);
  const plot = "#timeline [aria-label^='Ranges over time']";
  assert.equal((await report.getBoxes(`${plot} rect`)).length, instances.length);
  await report.pressKeys(plot, "Home", "ArrowRight");
  assert.equal(await report.getText(`${plot} .tooltip div:first-child`), instances[1].path);
  await report.pressKeys(plot, "Enter");
  const [start_s, end_s] = (await report.getState("time")).split(",").map(Number);
  assertNear(start_s, instances[1].start_s, 0.01);
  assertNear(end_s, instances[1].end_s, 0.01);
  assert.match(await report.getText("#kernels"), /as zoomed above/);
});

defineTest("runs with a count of work are compared per unit of it", async (report) => {
  const fixture = await report.open("steps");
  assert.match(
    await report.getText("#comparison .answer"),
    /^Run 2 used 50% less energy per unit of work in .*step than run 1/,
  );
  const [expected] = fixture.readRows("compare", "1", "2", "--range", "step", "--by", "kernel");
  const [row] = (await report.getRows("#comparison")).filter(({ kernel }) => kernel);
  assertNear(parseQuantity(row.change, "J"), expected.growth_j, 0.5);
  await report.selectOption("compared", "the whole runs");
  assert.match(await report.getText("#comparison .answer"), /^Run 2 used the same energy as run 1/);
});
