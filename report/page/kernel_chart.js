// The kernels over time, stacked. The longest in the visible interval get a color and a name.
import { areaY } from "@observablehq/plot";
import { interpolateRgb, max, sum } from "d3";
import { COLORS, createAxis, createFigure, GREY } from "./figure.js";
import { formatNumber, formatTimeSpan } from "./format.js";
import { getLabel } from "./names.js";
import { createTimeAxis, getColumnBox, PIXELS_PER_COLUMN } from "./time_axis.js";

/** @typedef {import("./lanes.js").Lanes} Lanes */

// The lighter half is used only while the other kernels take over MAX_OTHER_FRACTION of the time.
const KERNEL_COLORS = [...COLORS, ...COLORS.map((color) => interpolateRgb(color, "#fff")(0.55))];
const MAX_OTHER_FRACTION = 0.2;
const TOOLTIP_KERNEL_COUNT = 4;
const MIN_HEIGHT_FRACTION = 0.03; // a column with any launch is at least this high

/**
 * Groups the lanes of `interval` into series. A kernel keeps the color that it has for the whole
 * run, if it has one.
 * @param {Lanes} lanes
 * @param {import("./zoom.js").Interval} interval
 */
function chooseSeries(lanes, interval) {
  /** @param {import("./zoom.js").Interval} range */
  function findLongest(range) {
    const ranked = lanes.rankLanes(range).filter(({ lane }) => lane.kernel.name != null);
    const maxOther_s = MAX_OTHER_FRACTION * sum(ranked, ({ time_s }) => time_s);
    let count = COLORS.length;
    while (
      count < KERNEL_COLORS.length &&
      sum(ranked.slice(count), ({ time_s }) => time_s) > maxOther_s
    )
      count++;
    return ranked.slice(0, count).map(({ lane }) => lane);
  }
  const [overall, named] = [findLongest([0, lanes.end_s]), findLongest(interval)];
  const freeColors = KERNEL_COLORS.filter((_, index) => !named.includes(overall[index]));
  const others = lanes.rankLanes(interval).filter(({ lane }) => !named.includes(lane));
  return [
    ...named.map((lane) => ({
      label: getLabel(lane.kernel),
      color: KERNEL_COLORS[overall.indexOf(lane)] ?? freeColors.shift(),
      members: [lane],
    })),
    { label: "all others", color: GREY, members: others.map(({ lane }) => lane) },
  ].filter(({ members }) => members.length);
}

/**
 * @param {Lanes} lanes
 * @param {import("./zoom.js").Zoom} zoom
 * @param {import("./dom.js").Child[]} controls
 */
export function createKernelChart(lanes, zoom, controls) {
  /** @param {number} width @returns {import("./figure.js").Drawing} */
  function draw(width) {
    const [visibleTime] = zoom.domains;
    const series = chooseSeries(lanes, visibleTime);
    const columns = lanes.splitInterval(visibleTime, width / PIXELS_PER_COLUMN).map((interval) => {
      let top = 0;
      // stack[s] and stack[s + 1] bound series s, in percent of the column's time.
      const stack = series.map(({ members }) => {
        const time_s = sum(members, (lane) => lanes.computeTime(lane, interval));
        top += (100 * time_s) / (interval[1] - interval[0]);
        return top;
      });
      return { interval, top, stack: [0, ...stack] };
    });
    const maxPercent = 1.05 * (max(columns, (column) => column.top) || 100);
    const corners = columns.flatMap(({ interval, top, stack }) => {
      const factor = top > 1e-9 ? Math.max(1, (MIN_HEIGHT_FRACTION * maxPercent) / top) : 1;
      return interval.map((x) => ({ x, stack: stack.map((percent) => percent * factor) }));
    });
    /** @param {import("./zoom.js").Interval} interval */
    const describeKernels = (interval) =>
      lanes
        .rankLanes(interval)
        .slice(0, TOOLTIP_KERNEL_COUNT)
        .map(
          ({ lane, time_s }) =>
            `${formatNumber((100 * time_s) / (interval[1] - interval[0]))}% ${getLabel(lane.kernel)}`,
        );
    return {
      options: {
        height: 200,
        x: createTimeAxis(visibleTime, width),
        y: createAxis("running", "% of time", [0, maxPercent], 4),
        marks: series.map(({ color }, s) =>
          areaY(corners, {
            x: "x",
            y1: ({ stack }) => stack[s],
            y2: ({ stack }) => stack[s + 1],
            fill: color,
          }),
        ),
      },
      legend: series,
      getTargets: (x, y) =>
        columns.map(({ interval }) => ({
          box: getColumnBox(x, y, interval, maxPercent),
          getLines: () => [formatTimeSpan(...interval), ...describeKernels(interval)],
        })),
      getRows: () =>
        lanes.splitInterval(visibleTime, lanes.cellCount + 1).flatMap((interval) =>
          lanes.rankLanes(interval).map(({ lane: { kernel }, time_s }) => ({
            start_s: interval[0],
            end_s: interval[1],
            kernel: kernel.name ?? kernel.kind,
            time_s,
          })),
        ),
    };
  }
  return createFigure({ title: "Kernels over time", draw, zoom, controls });
}
