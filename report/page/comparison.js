// Two runs side by side, with the largest change first.
import { createBarChart } from "./bars.js";
import { createAnswer, createBlock, createOmissionNote, createParagraph } from "./dom.js";
import { createSection, createStrong, createWarning } from "./dom.js";
import { addSign, describeRatio, formatNumber, formatPercent } from "./format.js";
import { formatQuantity, formatRange, joinLabels } from "./format.js";
import { getLabel } from "./names.js";
import { createSelector } from "./state.js";
import { createNameColumn, createNumberColumn, createTable } from "./table.js";

/** @typedef {import("./data").Comparison} Comparison */
/** @typedef {import("./data").KernelChange} KernelChange */
/** @typedef {import("./format.js").OptionalNumber} OptionalNumber */

export const COMPARISON_KEYS = ["baseline", "compared"];
const CHART_KERNEL_COUNT = 10;

/**
 * Swaps the sides if `run` is the baseline.
 * @param {Comparison} comparison
 * @param {number} run
 * @returns {Comparison}
 */
function orientComparison(comparison, run) {
  if (comparison.runs[1] === run) return comparison;
  /** @type {<Value>(sides: [Value, Value]) => [Value, Value]} */
  const swap = ([before, after]) => [after, before];
  const [ratio, low, high] = comparison.energy_ratio.map((value) => value && 1 / value);
  const rows = comparison.kernels.rows.map((row) => ({
    ...row,
    launches: swap(row.launches),
    time_s: swap(row.time_s),
    energy_j: swap(row.energy_j),
  }));
  return {
    ...comparison,
    runs: swap(comparison.runs),
    sides: swap(comparison.sides),
    launches: swap(comparison.launches),
    energy_ratio: [ratio, high, low],
    kernels: { ...comparison.kernels, rows },
  };
}

/** @param {OptionalNumber[]} sides */
const computeChange = ([before, after]) =>
  before == null || after == null ? null : after - before;

/** @param {OptionalNumber[]} sides */
const computeRelativeChange = ([before, after]) =>
  before && after != null ? after / before - 1 : null;

/** @param {OptionalNumber} fraction */
const formatRelativeChange = (fraction) => addSign(formatPercent(fraction));

/** @param {Comparison} comparison */
const describeUnit = ({ range, work_unit }) =>
  range == null ? "" : ` per ${work_unit === "unit" ? "unit of work in" : "instance of"} ${range}`;

/** @param {Comparison} comparison */
function describeChange(comparison) {
  const { runs, range, sides, launches } = comparison;
  const [ratio, low, high] = comparison.energy_ratio;
  if (sides[0].scope && sides[1].scope && sides[0].scope !== sides[1].scope)
    return createWarning("The two energies have different scopes, and are not comparable.");
  if (ratio == null) return null;
  const launchChange = computeRelativeChange(launches) ?? 0;
  const powerChange = computeRelativeChange(sides.map((side) => side.power_w));
  if (range == null && Math.abs(launchChange) > 0.005 && powerChange != null)
    return createAnswer(
      `Run ${runs[1]} has ${describeRatio(1 + launchChange, "more", "fewer")} launches than run ${runs[0]},`,
      ` so its ${describeRatio(ratio)} energy may be for a different amount of work. Its mean power is `,
      createStrong(describeRatio(1 + powerChange, "higher", "lower")),
      ".",
    );
  return createAnswer(
    `Run ${runs[1]} used `,
    createStrong(`${ratio === 1 ? "the same" : describeRatio(ratio)} energy`),
    `${describeUnit(comparison)} ${ratio === 1 ? "as" : "than"} run ${runs[0]}`,
    low != null && high != null
      ? ` (90% interval: ${formatRelativeChange(low - 1)} to ${formatRelativeChange(high - 1)}).`
      : ".",
  );
}

/** @param {Comparison} comparison */
function createTotalTable({ runs, sides, launches }) {
  const haveOneScope = sides[0].scope === sides[1].scope;
  const rows = [
    { name: "energy", unit: "J", values: sides.map((side) => side.energy_j[0]) },
    { name: "time", unit: "s", values: sides.map((side) => side.time_s[0]) },
    { name: "mean power", unit: "W", values: sides.map((side) => side.power_w) },
    { name: "launches", unit: "", values: launches },
  ].filter(({ values }) => values.some((value) => value != null));
  /** @type {import("./table.js").Column<(typeof rows)[number]>[]} */
  const columns = [
    {
      title: "total",
      getValue: (row) => row.name,
      getCsvFields: ({ name, unit }) => ({ name, unit }),
    },
    ...runs.map((run, side) => ({
      title: joinLabels(`run ${run}`, sides[side].energy_from, sides[side].scope),
      getValue: (/** @type {(typeof rows)[number]} */ row) => row.values[side],
      renderCell: (/** @type {(typeof rows)[number]} */ { values, unit }) =>
        unit ? formatQuantity(values[side], unit) : formatNumber(values[side]),
    })),
    createNumberColumn(
      "change",
      (row) => (haveOneScope || !/[JW]/.test(row.unit) ? computeRelativeChange(row.values) : null),
      "",
      formatRelativeChange,
    ),
  ];
  return createTable("totals of two runs", rows, columns);
}

/** @param {Comparison} comparison */
function createKernelChanges(comparison) {
  const { runs, kernels, has_energy } = comparison;
  if (!kernels.rows.length) return [];
  const [quantity, unit] = has_energy ? ["predicted energy", "J"] : ["time", "s"];
  /** @param {KernelChange} row */
  const getValues = (row) => (has_energy ? row.energy_j : row.time_s);
  const changes = kernels.rows.map((row) => {
    const value = computeChange(getValues(row));
    const halfWidth = has_energy && value != null ? row.half_width_j : null;
    const [low, high] = [-1, 1].map((sign) => halfWidth && (value ?? 0) + sign * halfWidth);
    return { ...row, value, low, high };
  });
  const bars = changes.flatMap(({ value, low, high, ...row }) =>
    value == null
      ? []
      : {
          label: getLabel(row),
          name: row.name,
          series: value > 0 ? "more" : "less",
          value,
          low,
          high,
        },
  );
  /** @type {import("./table.js").Column<(typeof changes)[number]>[]} */
  const columns = [
    createNameColumn("kernel"),
    createNumberColumn(
      "change",
      (row) => row.value,
      unit,
      (value) => addSign(formatQuantity(value, unit)),
    ),
    {
      title: "90% interval",
      getValue: (row) => row.high,
      renderCell: (row) => formatRange(row.low, row.high, unit),
      getCsvFields: (row) => ({ change_lo_j: row.low, change_hi_j: row.high }),
    },
    createNumberColumn(`run ${runs[0]}`, (row) => getValues(row)[0], unit),
    createNumberColumn(`run ${runs[1]}`, (row) => getValues(row)[1], unit),
    createNumberColumn(
      "relative",
      (row) => computeRelativeChange(getValues(row)),
      "",
      formatRelativeChange,
    ),
  ];
  return [
    createParagraph(
      `The change in each kernel's ${quantity}${describeUnit(comparison)}, the largest first.`,
      !has_energy && " Its energy needs counters in both runs, and a model.",
    ),
    createBarChart(
      {
        title: "Largest changes",
        quantity: `change in ${quantity}${comparison.work_unit ? ` per ${comparison.work_unit}` : ""}`,
        unit,
        seriesOrder: ["less", "more"],
      },
      bars.slice(0, CHART_KERNEL_COUNT),
    ),
    createTable("changes by kernel", changes, columns),
    createOmissionNote(kernels, "smaller changes, which kernwatt compare --by kernel lists"),
  ];
}

/** @param {Comparison[]} comparisons of one pair of runs: the whole runs, and their ranges */
const createPairView = (comparisons) =>
  createSelector({
    label: "Compare",
    key: COMPARISON_KEYS[1],
    items: comparisons,
    defaultItem: comparisons.find(
      ({ work_unit, unit_count }) => work_unit === "unit" || unit_count > 1,
    ),
    getName: (comparison) => describeUnit(comparison).trim() || "the whole runs",
    render: (comparison) =>
      createBlock(
        comparison.sides.some((side) => side.is_shared) &&
          createWarning("Another process used the GPU during one of these runs."),
        describeChange(comparison),
        createTotalTable(comparison),
        ...createKernelChanges(comparison),
      ),
  });

/**
 * @param {import("./data").Report} report
 * @param {number} run
 */
export function createComparisonSection({ comparisons, details }, run) {
  const byBaseline = Map.groupBy(
    comparisons.rows
      .filter(({ runs }) => runs.includes(run))
      .map((comparison) => orientComparison(comparison, run)),
    ({ runs }) => runs[0],
  );
  const omissionNote = createOmissionNote(
    comparisons,
    "comparisons; kernwatt report --run A --run B compares any two runs",
  );
  return (
    (byBaseline.size > 0 || omissionNote) &&
    createSection(
      "comparison",
      "Compared with another run",
      byBaseline.size > 0 &&
        createSelector({
          label: "Baseline",
          key: COMPARISON_KEYS[0],
          items: [...byBaseline],
          getName: ([baseline]) =>
            joinLabels(String(baseline), details.rows.find((row) => row.run === baseline)?.name),
          getId: ([baseline]) => String(baseline),
          render: ([, pair]) => createPairView(pair),
        }),
      omissionNote,
    )
  );
}
