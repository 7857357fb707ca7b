// Measured and predicted power over time. Each value is drawn across the interval that it covers.
import { line, text } from "@observablehq/plot";
import { greatest, max, range, sum } from "d3";
import { createAxis, createFigure, GREY, getColor } from "./figure.js";
import { formatQuantity, formatTimeSpan, joinLabels } from "./format.js";
import { createTimeAxis, getColumnBox, PIXELS_PER_COLUMN } from "./time_axis.js";

/** @typedef {import("./data").PowerInterval} PowerInterval */
/** @typedef {{label: string, color: string, intervals: PowerInterval[]}} Series */

/**
 * Extends each instantaneous reading halfway to its neighbours.
 * @param {PowerInterval[]} intervals
 * @returns {PowerInterval[]}
 */
const extendInstants = (intervals) =>
  intervals.map(([start_s, end_s, power_w], i) =>
    end_s > start_s
      ? [start_s, end_s, power_w]
      : [
          (start_s + (intervals[i - 1]?.[1] ?? start_s)) / 2,
          (end_s + (intervals[i + 1]?.[0] ?? end_s + 1)) / 2,
          power_w,
        ],
  );

/**
 * @param {import("./data").Detail} detail
 * @returns {Series[]}
 */
export function getPowerSeries({ power, timeline, model, gpu }) {
  const series = power.rows.map((source, s) => ({
    label: joinLabels(
      source.counters_on ? "read with counters on: not the program's own power" : "measured",
      source.scope,
      source.source !== gpu && source.source,
    ),
    color: source.counters_on ? GREY : getColor(s + 1),
    intervals: extendInstants(source.intervals),
  }));
  if (timeline?.power_w) {
    const bin_s = timeline.end_s / timeline.bin_count;
    series.unshift({
      label: joinLabels("predicted, each kernel at its mean", model?.scope),
      color: getColor(0),
      intervals: timeline.power_w.map((power_w, b) => [b * bin_s, (b + 1) * bin_s, power_w]),
    });
  }
  return series;
}

/**
 * Clips `intervals` to the visible time, and averages them into at most `maxCount`.
 * @param {PowerInterval[]} intervals
 * @param {import("./zoom.js").Interval} visibleTime
 * @param {number} maxCount
 * @returns {PowerInterval[]}
 */
function resampleIntervals(intervals, [min_s, max_s], maxCount) {
  const visible = intervals
    .map(([start_s, end_s, power_w]) => ({
      start_s: Math.max(start_s, min_s),
      end_s: Math.min(end_s, max_s),
      power_w,
    }))
    .filter(({ start_s, end_s }) => start_s < end_s);
  const step = Math.ceil(visible.length / maxCount) || 1;
  return range(0, visible.length, step).map((first) => {
    const bucket = visible.slice(first, first + step);
    const valid = bucket.filter(({ power_w }) => power_w != null);
    const energy_j = sum(valid, (entry) => (entry.end_s - entry.start_s) * (entry.power_w ?? 0));
    const time_s = sum(valid, (entry) => entry.end_s - entry.start_s);
    return [bucket[0].start_s, bucket[bucket.length - 1].end_s, time_s ? energy_j / time_s : null];
  });
}

/**
 * @param {Series[]} allSeries
 * @param {import("./zoom.js").Zoom} zoom
 * @param {import("./dom.js").Child[]} controls
 */
export function createPowerChart(allSeries, zoom, controls) {
  /** @param {number} width @returns {import("./figure.js").Drawing} */
  function draw(width) {
    const [visibleTime] = zoom.domains;
    /** @param {number} maxCount */
    const resampleAll = (maxCount) =>
      allSeries.map((entry) => ({
        ...entry,
        intervals: resampleIntervals(entry.intervals, visibleTime, maxCount),
      }));
    const series = resampleAll(width / PIXELS_PER_COLUMN);
    const peak_w = max(series, ({ intervals }) => max(intervals, (interval) => interval[2]));
    const max_w = 1.05 * (peak_w || 1);
    /** @param {number} time_s */
    const describePowers = (time_s) =>
      series.flatMap(({ label, intervals }) => {
        const power_w = intervals.find(([from, to]) => from <= time_s && time_s < to)?.[2];
        return power_w == null ? [] : `${formatQuantity(power_w, "W")} ${label}`;
      });
    return {
      options: {
        height: 210,
        x: createTimeAxis(visibleTime, width),
        y: { ...createAxis("power", "W", [0, max_w], 4), ...(peak_w == null && { ticks: [] }) },
        marks: [
          ...series.toReversed().map(({ intervals, color }) =>
            line(
              intervals.flatMap(([start_s, end_s, power_w]) => [
                [start_s, power_w],
                [end_s, power_w],
              ]),
              { stroke: color },
            ),
          ),
          peak_w == null ? text(["No reading covers this time."], { frameAnchor: "middle" }) : null,
        ],
      },
      legend: series,
      getTargets: (x, y) =>
        (greatest(series, (entry) => entry.intervals.length)?.intervals ?? []).map(
          ([start_s, end_s]) => ({
            box: getColumnBox(x, y, [start_s, end_s], max_w),
            getLines: () => [
              formatTimeSpan(start_s, end_s),
              ...describePowers((start_s + end_s) / 2),
            ],
          }),
        ),
      getRows: () =>
        resampleAll(Number.POSITIVE_INFINITY).flatMap(({ label, intervals }) =>
          intervals.map(([start_s, end_s, power_w]) => ({
            series: label,
            start_s,
            end_s,
            power_w,
          })),
        ),
    };
  }
  return createFigure({ title: "Power over time", draw, zoom, controls });
}
