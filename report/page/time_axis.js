// What the charts over time share, so that their axes line up.
import { createAxis } from "./figure.js";

export const PIXELS_PER_COLUMN = 3;

/**
 * @param {import("./zoom.js").Interval} interval
 * @param {number} width
 * @returns {import("@observablehq/plot").ScaleOptions}
 */
export const createTimeAxis = (interval, width) => createAxis("time", "s", interval, width / 100);

/**
 * Returns the box of a target that covers `interval` at the plot's full height.
 * @param {import("./cursor.js").Scale} x
 * @param {import("./cursor.js").Scale} y
 * @param {number[]} interval
 * @param {number} maxY
 * @returns {import("./cursor.js").Box}
 */
export const getColumnBox = (x, y, [start_s, end_s], maxY) => [
  x.apply(start_s),
  y.apply(maxY),
  x.apply(end_s),
  y.apply(0),
];
