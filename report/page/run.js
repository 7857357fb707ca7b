// The sections of one GPU of one run.
import { max } from "d3";
import { createPredictedClockSection, PREDICTED_CLOCK_KEYS } from "./clocks.js";
import { COMPARISON_KEYS, createComparisonSection } from "./comparison.js";
import { createBlock, createColumns } from "./dom.js";
import { FLAME_KEYS } from "./flame.js";
import { createFlameSection } from "./frames.js";
import { createKernelSection } from "./kernels.js";
import { Lanes } from "./lanes.js";
import { createSummarySection, getRunTime } from "./summary.js";
import { createTimelineSection } from "./timeline.js";
import { createUnitSection, UNIT_KEY } from "./units.js";
import { Zoom } from "./zoom.js";

const TIME_KEY = "time";
/** The URL parameters that apply to one run alone. */
export const RUN_VIEW_KEYS = [
  TIME_KEY,
  UNIT_KEY,
  ...COMPARISON_KEYS,
  ...FLAME_KEYS,
  ...PREDICTED_CLOCK_KEYS,
];

/**
 * @param {import("./data").Report} report
 * @param {import("./data").Detail} detail
 */
export function createRunView(report, detail) {
  // Temperatures give only each GPU's total.
  if (detail.model?.signals === "temperature") return createSummarySection(detail);
  const end_s =
    getRunTime(detail) || max(detail.power.rows, ({ intervals }) => intervals.at(-1)?.[1]) || 1;
  const zoom = new Zoom(TIME_KEY, [[0, end_s]]);
  const lanes = detail.timeline && new Lanes(detail.timeline, detail.kernels.rows);
  return createBlock(
    createSummarySection(detail),
    createFlameSection(detail),
    createTimelineSection(detail, zoom, lanes),
    createKernelSection(detail, zoom, lanes),
    createColumns(createUnitSection(detail), createPredictedClockSection(detail)),
    createComparisonSection(report, detail.run),
  );
}
