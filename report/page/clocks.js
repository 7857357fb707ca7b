// Energy against time across clocks, with the Pareto front.
import { areaY, line } from "@observablehq/plot";
import { createBlock, createOmissionNote, createParagraph } from "./dom.js";
import { createSection, createWarning } from "./dom.js";
import { GREY, getColor } from "./figure.js";
import { formatQuantity, joinLabels } from "./format.js";
import { createScatterChart } from "./scatter.js";
import { createSelector } from "./state.js";

/** @typedef {import("./data").ClockPoint} ClockPoint */
/** @typedef {import("./data").Curve} Curve */

export const PREDICTED_CLOCK_KEYS = ["workload", "workload-zoom"];

/** @param {ClockPoint} point */
export const formatClocks = ([core_mhz, mem_mhz]) =>
  [core_mhz != null && `core ${core_mhz} MHz`, mem_mhz != null && `memory ${mem_mhz} MHz`]
    .filter(Boolean)
    .join(", ");

/**
 * @param {number} value
 * @param {number | null} halfWidth
 * @param {string} unit
 */
const formatEstimate = (value, halfWidth, unit) =>
  formatQuantity(value, unit) + (halfWidth ? ` ± ${formatQuantity(halfWidth, unit)}` : "");

/**
 * @param {ClockPoint} point
 * @returns {import("./scatter.js").Point}
 */
function toScatterPoint(point) {
  const [core_mhz, mem_mhz, time_s, energy_j, time_half_width_s, saving_half_width_j] = point;
  return {
    x: time_s,
    y: energy_j,
    getLines: () => [
      formatClocks(point),
      formatEstimate(time_s, time_half_width_s, "s"),
      formatEstimate(energy_j, saving_half_width_j, "J"),
    ],
    row: { core_mhz, mem_mhz, time_s, energy_j, time_half_width_s, saving_half_width_j },
  };
}

/**
 * @param {Curve} curve
 * @param {string} zoomKey
 */
function createCurveChart({ points, now, scope, advice }, zoomKey) {
  const front = points.filter((point) => point[6]).sort((a, b) => a[2] - b[2]);
  const others = points.filter((point) => !point[6]);
  const sets = [
    { label: "Pareto front", color: getColor(0), radius: 3, points: front },
    { label: "as run", color: getColor(1), radius: 6, points: now ? [now] : [] },
    {
      label: "advised",
      color: getColor(2),
      radius: 6,
      points: advice?.point ? [advice.point] : [],
    },
    { label: "other clocks", color: GREY, radius: 2.5, points: others },
  ].map((set) => ({ ...set, points: set.points.map(toScatterPoint) }));
  const band = areaY(now ? front : [], {
    x: (point) => point[2],
    y1: (point) => point[3] - (point[5] ?? 0),
    y2: (point) => point[3] + (point[5] ?? 0),
    fill: getColor(0),
    fillOpacity: 0.12,
    clip: true,
  });
  return createScatterChart({
    title: `${now ? "Predicted" : "Measured"} energy and time across clocks`,
    zoomKey,
    axes: [
      ["time", "s"],
      [`${scope ?? ""} energy`.trim(), "J"],
    ],
    sets,
    initialPoints: front.length > 1 ? sets.slice(0, -1).flatMap((set) => set.points) : undefined,
    marks: [band, line(sets[0].points, { x: "x", y: "y", stroke: getColor(0), clip: true })],
  });
}

/**
 * @param {import("./data").List<Curve>} curves
 * @param {string[]} keys the URL parameters of the workload and of the zoom
 */
const createCurveSelector = (curves, [key, zoomKey]) =>
  createBlock(
    createParagraph(
      "Each point is a pair of clocks. No point beats the Pareto front in both time and energy. ",
      "The chart opens on the front; zoom out for the other clocks.",
    ),
    createSelector({
      label: "Workload",
      key,
      dependentKeys: [zoomKey],
      items: curves.rows,
      getName: (curve) => joinLabels(curve.name, curve.device, curve.device && curve.scope),
      getId: (curve) => String(curves.rows.indexOf(curve)),
      render: (curve) => createCurveChart(curve, zoomKey),
    }),
    createOmissionNote(curves, "workloads"),
  );

/** @param {import("./data").Detail} detail */
export const createPredictedClockSection = ({ curves, model }) =>
  curves.rows.length > 0 &&
  createSection(
    "clocks",
    "Predicted across clocks",
    !model?.saw_clocks &&
      createWarning("Extrapolated: the model was trained at one setting of clocks."),
    createCurveSelector(curves, PREDICTED_CLOCK_KEYS),
    createParagraph("The band is the 90% interval of the change in energy."),
  );

/** @param {import("./data").Report} report */
export const createMeasuredClockSection = ({ curves }) =>
  curves.rows.length > 0 &&
  createSection(
    "measured-clocks",
    "Measured across clocks",
    createCurveSelector(curves, ["measured", "measured-zoom"]),
  );
