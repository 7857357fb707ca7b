// The instances of NVTX ranges over time. A nested range lies below the one that contains it.
import { rect, text } from "@observablehq/plot";
import { max, sort } from "d3";
import { COLORS, createFigure, getColor } from "./figure.js";
import { formatQuantity, formatTimeSpan } from "./format.js";
import { fitText } from "./text_width.js";
import { createTimeAxis } from "./time_axis.js";

/** @typedef {import("./data").Range} Range */

const ROW_PIXELS = 22;
const MAX_ROWS_PER_DEPTH = 4;
const AXIS_PIXELS = 96; // the plot's left and right margins

/**
 * Gives each instance a row. Instances of one depth that overlap, as in threads, get further rows.
 * @param {Range[]} ranges sorted by depth
 */
function assignRows(ranges) {
  const instances = ranges.flatMap((range, index) =>
    range.instances.map(([start_s, end_s]) => ({ range, index, start_s, end_s, row: 0 })),
  );
  let firstRow = 0;
  return [...Map.groupBy(instances, ({ range }) => range.depth).values()].flatMap((group) => {
    /** @type {number[]} */
    const rowEnds_s = [];
    const sorted = sort(group, (instance) => instance.start_s);
    for (const instance of sorted) {
      const middle_s = (instance.start_s + instance.end_s) / 2;
      const freeRow = rowEnds_s.findIndex((end_s) => end_s <= middle_s);
      const row = freeRow < 0 ? Math.min(rowEnds_s.length, MAX_ROWS_PER_DEPTH - 1) : freeRow;
      rowEnds_s[row] = instance.end_s;
      instance.row = firstRow + row;
    }
    firstRow += rowEnds_s.length;
    return sorted;
  });
}

/**
 * @param {Range[]} ranges
 * @param {import("./zoom.js").Zoom} zoom
 */
export function createRangeChart(ranges, zoom) {
  const instances = assignRows(ranges);
  const rowCount = (max(instances, (instance) => instance.row) ?? 0) + 1;
  /** @param {number} width @returns {import("./figure.js").Drawing} */
  function draw(width) {
    const [[min_s, max_s]] = zoom.domains;
    const pixel_s = (max_s - min_s) / (width - AXIS_PIXELS);
    const visible = instances.filter(({ start_s, end_s }) => start_s < max_s && end_s > min_s);
    // One instance is drawn for each pixel of a row, at least one pixel wide.
    const byPixel = Map.groupBy(
      visible,
      ({ row, start_s }) => `${row} ${Math.floor(start_s / pixel_s)}`,
    );
    const boxes = [...byPixel.values()].map((group) => {
      const x1 = Math.max(group[0].start_s, min_s);
      const end_s = Math.max(x1 + pixel_s, ...group.map((instance) => instance.end_s));
      return { ...group[0], x1, x2: Math.min(end_s, max_s) };
    });
    const labelled = boxes
      .map((box) => ({ ...box, label: fitText(box.range.name, (box.x2 - box.x1) / pixel_s - 6) }))
      .filter((box) => box.label);
    return {
      options: {
        height: ROW_PIXELS * rowCount + 50,
        x: createTimeAxis([min_s, max_s], width),
        y: {
          type: "linear",
          domain: [rowCount, 0],
          ticks: [],
          label: "ranges",
          labelAnchor: "center",
          labelArrow: "none",
        },
        marks: [
          rect(boxes, {
            x1: "x1",
            x2: "x2",
            y1: (box) => box.row + 0.05,
            y2: (box) => box.row + 0.95,
            fill: (box) => getColor(box.index),
            fillOpacity: 0.5,
            stroke: (box) => getColor(box.index),
          }),
          text(labelled, {
            x: "x1",
            y: (box) => box.row + 0.5,
            text: "label",
            textAnchor: "start",
            dx: 3,
          }),
        ],
      },
      legend: [...new Set(boxes.map((box) => box.index))]
        .slice(0, COLORS.length)
        .map((index) => ({ label: ranges[index].path, color: getColor(index) })),
      getTargets: (x, y) =>
        boxes.map(({ range, start_s, end_s, x1, x2, row }) => ({
          box: [x.apply(x1), y.apply(row), x.apply(x2), y.apply(row + 1)],
          getLines: () => [
            range.path,
            `${formatQuantity(end_s - start_s, "s")}, from ${formatTimeSpan(start_s, end_s)}`,
          ],
          activate: () => zoom.setDomains([[start_s, end_s]]),
        })),
      getRows: () =>
        visible.map(({ range, start_s, end_s }) => ({ path: range.path, start_s, end_s })),
    };
  }
  return createFigure({ title: "Ranges over time", draw, zoom });
}
