// The scenarios of sweeps, the best first.
import { createBarChart } from "./bars.js";
import { createAnswer, createBlock, createOmissionNote, createParagraph } from "./dom.js";
import { createSection, createStrong } from "./dom.js";
import { formatInteger, formatQuantity, formatRange, joinLabels } from "./format.js";
import { createMeasureSelector, getSeries, ORIGIN_COLUMNS } from "./measures.js";
import { createSelector } from "./state.js";
import { createNumberColumn, createTable } from "./table.js";

/**
 * @typedef {import("./data").Scenario} Scenario
 * @typedef {import("./measures.js").Measure & {key: "energy_j" | "time_s"}} Measure
 */

/** @type {Measure[]} */
const MEASURES = [
  { key: "energy_j", quantity: "energy", unit: "J", needsEnergy: true },
  { key: "time_s", quantity: "time", unit: "s" },
];

/**
 * Sorts by the measure per unit of work. Rows that shared their GPU, or lack the measure, are last.
 * @param {Scenario[]} rows
 * @param {Measure} measure
 */
function rankScenarios(rows, { key }) {
  /** @param {Scenario} row */
  const getCost = (row) => (row[key][0] ?? Number.MAX_VALUE) / row.work_ratio;
  return rows.toSorted((a, b) => +a.is_shared - +b.is_shared || getCost(a) - getCost(b));
}

/** @param {Scenario[]} rows the scenarios of one job */
function createJobView(rows) {
  const hasVariants = rows.some((row) => row.variant !== rows[0].variant);
  /** @param {Scenario} row */
  const getLabel = (row) =>
    joinLabels(row.scenario, hasVariants && row.variant, row.is_shared && "shared GPU");
  const measures = MEASURES.filter(({ key }) => rows.some((row) => row[key][0] != null));
  const best = rows.find((row) => row.is_best);
  const rankedMeasure = MEASURES[best?.energy_j[0] == null ? 1 : 0];
  /** @param {Measure} measure */
  const createChart = (measure) =>
    createBarChart(
      { ...measure, title: `Scenarios by ${measure.quantity}` },
      rankScenarios(rows, measure).flatMap((row, rank) => {
        const [value, low, high] = row[measure.key];
        const isBest = measure === rankedMeasure ? row.is_best : best && !rank && !row.is_shared;
        const series = getSeries(row, measure);
        return value == null ? [] : { label: getLabel(row), series, value, low, high, isBest };
      }),
    );
  /** @type {import("./table.js").Column<Scenario>[]} */
  const columns = [
    {
      title: "scenario",
      getValue: getLabel,
      renderCell: (row) => (row.is_best ? createStrong(`${getLabel(row)} ★ best`) : getLabel(row)),
    },
    createNumberColumn("repeats", (row) => row.repeats, "", formatInteger),
    createNumberColumn("time", (row) => row.time_s[0], "s"),
    createNumberColumn("energy", (row) => row.energy_j[0], "J"),
    {
      title: "90% interval",
      getValue: (row) => row.energy_j[2],
      renderCell: ({ energy_j }) => formatRange(energy_j[1], energy_j[2], "J"),
      getCsvFields: ({ energy_j }) => ({ energy_lo_j: energy_j[1], energy_hi_j: energy_j[2] }),
    },
    ...ORIGIN_COLUMNS,
  ];
  return createBlock(
    best &&
      createAnswer(
        "The best scenario is ",
        createStrong(getLabel(best)),
        `, with ${formatQuantity(best[rankedMeasure.key][0], rankedMeasure.unit)}.`,
        rows.some((row) => row.work_ratio !== 1) && " Scenarios are ranked per unit of work.",
      ),
    createMeasureSelector("sweep-measure", measures, createChart),
    createTable("scenarios", rankScenarios(rows, rankedMeasure), columns),
  );
}

/** @param {import("./data").Report} report */
export function createSweepSection({ scenarios }) {
  /** @param {Scenario} row */
  const getId = (row) => `${row.sweep}.${row.job}`;
  const jobs = [...Map.groupBy(scenarios.rows, getId).values()];
  /** @param {Scenario[]} rows */
  const getName = ([first]) => {
    const hasSiblings = jobs.some(([row]) => row !== first && row.sweep === first.sweep);
    const job = first.benchmark ?? (hasSiblings && `the size of ${first.scenario}`);
    return joinLabels(String(first.sweep), first.name, job);
  };
  return (
    jobs.length > 0 &&
    createSection(
      "sweeps",
      "Sweeps",
      createParagraph(
        "The mean of each scenario's runs that succeeded, the best first. A line spans its 90% interval.",
      ),
      createSelector({
        label: "Sweep",
        key: "sweep",
        items: jobs,
        getName,
        getId: ([first]) => getId(first),
        render: createJobView,
      }),
      createOmissionNote(scenarios, "scenarios"),
    )
  );
}
