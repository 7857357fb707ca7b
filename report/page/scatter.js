// A scatter chart that zooms on both axes.
import { dot } from "@observablehq/plot";
import { extent } from "d3";
import { createAxis, createFigure } from "./figure.js";
import { Zoom } from "./zoom.js";

/**
 * @typedef {object} Point
 * @property {number} x
 * @property {number} y
 * @property {() => string[]} getLines
 * @property {import("./download.js").CsvRow} row
 * @typedef {{label: string, color: string, radius: number, points: Point[]}} PointSet
 * @typedef {object} ScatterOptions
 * @property {string} title
 * @property {string} zoomKey
 * @property {[name: string, unit: string][]} axes x and y
 * @property {PointSet[]} sets the first is drawn on top, and is first for the keyboard
 * @property {Point[]} [initialPoints] the initial zoom fits these; by default all
 * @property {import("@observablehq/plot").Markish[]} marks drawn below the points
 */

/**
 * @param {Point[]} points
 * @returns {import("./zoom.js").Interval[]}
 */
const computeDomains = (points) =>
  /** @type {const} */ (["x", "y"]).map((axis) => {
    const [low = 0, high = 1] = extent(points, (point) => point[axis]);
    const margin = 0.06 * (high - low || Math.abs(high) || 1);
    return [low - margin, high + margin];
  });

/** @param {ScatterOptions} options */
export function createScatterChart({ title, zoomKey, axes, sets, initialPoints, marks }) {
  const allPoints = sets.flatMap((set) => set.points);
  const zoom = new Zoom(
    zoomKey,
    computeDomains(allPoints),
    computeDomains(initialPoints ?? allPoints),
  );
  /** @param {Point} point */
  const isVisible = ({ x, y }) =>
    zoom.domains.every(([low, high], axis) => low <= [x, y][axis] && [x, y][axis] <= high);

  /** @param {number} width @returns {import("./figure.js").Drawing} */
  const draw = (width) => ({
    options: {
      height: 320,
      x: createAxis(...axes[0], zoom.domains[0], width / 110),
      y: createAxis(...axes[1], zoom.domains[1], 6),
      marks: [
        ...marks,
        ...sets.toReversed().map(({ points, color, radius, label }) =>
          dot(points.filter(isVisible), {
            x: "x",
            y: "y",
            r: radius,
            fill: color,
            fillOpacity: 0.85,
            ariaDescription: label,
          }),
        ),
      ],
    },
    legend: sets.filter((set) => set.points.length),
    getTargets: (x, y) =>
      allPoints.filter(isVisible).map((point) => ({
        box: [x.apply(point.x), y.apply(point.y), x.apply(point.x), y.apply(point.y)],
        getLines: point.getLines,
      })),
    getRows: () =>
      sets.flatMap(({ label, points }) => points.map(({ row }) => ({ series: label, ...row }))),
  });
  return createFigure({ title, draw, zoom, controls: zoom.createButtons() });
}
