// The results of benchmarks, with the best of each marked.
import { greatest } from "d3";
import { createBarChart } from "./bars.js";
import { createBlock, createOmissionNote, createParagraph, createSection } from "./dom.js";
import { formatInteger, formatNumber, joinLabels } from "./format.js";
import { createMeasureSelector, getSeries, ORIGIN_COLUMNS } from "./measures.js";
import { createSelector } from "./state.js";
import { createNumberColumn, createTable } from "./table.js";

/**
 * @typedef {import("./data").Benchmark} Benchmark
 * @typedef {"gflops_per_w" | "gb_per_j" | "gflops" | "gb_per_s"} RateKey
 * @typedef {import("./measures.js").Measure & {key: RateKey | "power_w" | "energy_j" | "time_s"}} Measure
 */

/** @type {Measure[]} */
const RATES = [
  { key: "gflops_per_w", quantity: "GFLOPS/W", unit: "", needsEnergy: true },
  { key: "gb_per_j", quantity: "GB/J", unit: "", needsEnergy: true },
  { key: "gflops", quantity: "GFLOPS", unit: "" },
  { key: "gb_per_s", quantity: "GB/s", unit: "" },
];
/** @type {Measure[]} */
const COSTS = [
  { key: "power_w", quantity: "power", unit: "W", needsEnergy: true },
  { key: "energy_j", quantity: "energy", unit: "J", needsEnergy: true },
  { key: "time_s", quantity: "time", unit: "s" },
];

/**
 * Returns the best of each group of two or more comparable rows. Rows of one benchmark are
 * comparable, but a cost only at one size, and energies only in one scope.
 * @param {Benchmark[]} rows
 * @param {Measure} measure
 */
function findBestRows(rows, measure) {
  const isCost = COSTS.includes(measure);
  const groups = Map.groupBy(rows, (row) =>
    JSON.stringify([row.benchmark, isCost && row.size, measure.needsEnergy && row.scope]),
  );
  return [...groups.values()]
    .filter((group) => group.length > 1)
    .map((group) => greatest(group, (row) => (isCost ? -1 : 1) * (row[measure.key] ?? 0)));
}

/** @param {Benchmark[]} rows */
function createBenchmarkView(rows) {
  const cases = Map.groupBy(rows, (row) => row.benchmark);
  /**
   * @param {Benchmark} row
   * @param {"size" | "variant"} key
   */
  const hasVaryingKey = (row, key) =>
    cases.get(row.benchmark)?.some((other) => other[key] !== row[key]);
  /** @param {Benchmark} row */
  const getLabel = (row) =>
    joinLabels(
      row.benchmark,
      row.scenario ?? (hasVaryingKey(row, "size") && formatInteger(row.size)),
      hasVaryingKey(row, "variant") && row.variant,
    );
  /** @param {Measure} measure */
  const selectRows = (measure) => rows.filter((row) => row[measure.key] != null);
  /** @param {Measure} measure */
  const createChart = (measure) => {
    const bestRows = findBestRows(selectRows(measure), measure);
    return createBarChart(
      { ...measure, title: `Benchmarks by ${measure.quantity}` },
      selectRows(measure).map((row) => ({
        label: getLabel(row),
        series: getSeries(row, measure),
        value: row[measure.key] ?? 0,
        isBest: bestRows.includes(row),
      })),
    );
  };
  /** @param {Benchmark} row */
  const getOtherResult = (row) =>
    row.gflops == null && row.gb_per_s == null && row.throughput != null
      ? `${formatNumber(row.throughput)} ${row.throughput_unit ?? ""}`
      : null;
  const measures = [...RATES, ...COSTS].filter((measure) => selectRows(measure).length);
  /** @type {import("./table.js").Column<Benchmark>[]} */
  const columns = [
    { title: "benchmark", getValue: (row) => row.benchmark },
    { title: "variant", getValue: (row) => row.variant },
    { title: "scenario", getValue: (row) => row.scenario },
    createNumberColumn("size", (row) => row.size, "", formatInteger),
    createNumberColumn("time", (row) => row.time_s, "s"),
    createNumberColumn("energy", (row) => row.energy_j, "J"),
    ...RATES.map(({ key, quantity }) =>
      createNumberColumn(quantity, (/** @type {Benchmark} */ row) => row[key], "", formatNumber),
    ),
    { title: "other result", getValue: getOtherResult },
    ...ORIGIN_COLUMNS,
  ];
  return createBlock(
    createMeasureSelector("benchmark-measure", measures, createChart),
    createTable("benchmarks", rows, columns),
  );
}

/** @param {import("./data").Report} report */
export function createBenchmarkSection({ benchmarks }) {
  if (!benchmarks.rows.length) return null;
  const groups = [...Map.groupBy(benchmarks.rows, (row) => row.benchmark)];
  if (groups.length > 1) groups.unshift(["all benchmarks", benchmarks.rows]);
  return createSection(
    "benchmarks",
    "Benchmarks",
    createParagraph(
      "The latest result of each case that did not fail. A star marks a benchmark's best, ",
      "within one scope for energy, and within one size for power, energy and time.",
    ),
    createSelector({
      label: "Benchmark",
      key: "benchmark",
      items: groups,
      getName: ([name]) => name,
      render: ([, rows]) => createBenchmarkView(rows),
    }),
    createOmissionNote(benchmarks, "results"),
  );
}
