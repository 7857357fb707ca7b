// Models, benchmarks and sweeps.
import assert from "node:assert/strict";
import { assertNear, defineTest, parseQuantity } from "./report_page.js";

const getBarTexts = async (report, section) => ({
  labels: await report.getTexts(`${section} g[aria-label=text]:last-of-type text`),
  values: await report.getTexts(`${section} g[aria-label=text]:nth-last-of-type(2) text`),
});

defineTest("a model lists its worst workloads by held-out error", async (report) => {
  const expected = (await report.open("calibration")).query(`select workload,
    100 * avg(abs(held_out_w / measured_w - 1)) as percent from residuals group by 1 order by 2 desc limit 10`);
  const rows = await report.getRows("#models");
  assert.deepEqual(
    rows.map((row) => row.workload),
    expected.map((row) => row.workload),
  );
  assertNear(parseQuantity(rows[0]["mean error"], "%"), expected[0].percent, 0.5);
  assert.match(await report.getText("#models .answer"), /left it out/);
});

defineTest("the last of 72 scenarios is shown first if it is the best", async (report) => {
  await report.open("studies");
  assert.equal(
    await report.getText("#sweeps .answer"),
    "The best scenario is a=7 b=8, with 129 J.",
  );
  assert.equal((await report.getRows("#sweeps"))[0].scenario, "a=7 b=8 ★ best");
  assert.match(await report.getText("#sweeps .legend"), /stated · host/);
  for (const [measure, bestValue] of [
    ["energy", "129 J ★ best"],
    ["time", "1.29 s ★ best"],
  ]) {
    await report.selectOption("sweep-measure", measure);
    const { labels, values } = await getBarTexts(report, "#sweeps");
    assert.equal(labels[0], "a=7 b=8");
    assert.deepEqual(
      values.filter((value) => value.includes("★")),
      [bestValue],
    );
  }
});

defineTest(
  "benchmarks mark their best, and omit failures and SHOC's deviations",
  async (report) => {
    await report.open("studies");
    assert.deepEqual(await getBarTexts(report, "#benchmarks"), {
      labels: ["Gemm", "HPL", "Sten(mean) · a", "Sten(mean) · b"],
      values: ["900", "267", "400", "450 ★ best"],
    });
    await report.selectOption("benchmark-measure", "time");
    const { values } = await getBarTexts(report, "#benchmarks");
    assert.deepEqual(values, ["1 s", "20 s", "1 s ★ best", "2 s"]);
  },
);
