// A horizontal bar chart with intervals, value labels and a mark on the best bar.
import { rect, ruleX, ruleY, text } from "@observablehq/plot";
import { max, min } from "d3";
import { createBlock, createOmissionNote } from "./dom.js";
import { createAxis, createFigure, getColor } from "./figure.js";
import { formatNumber, formatQuantity } from "./format.js";
import { fitText, measureText } from "./text_width.js";

/**
 * @typedef {object} Bar
 * @property {string} label
 * @property {string | null} [name] replaces the label in the CSV file
 * @property {string} [series] bars of one series have one color
 * @property {number} value
 * @property {number | null} [low]
 * @property {number | null} [high]
 * @property {boolean} [isBest]
 */

const MAX_BAR_COUNT = 60;
const BAR_PIXELS = 14;
const MAX_LABEL_FRACTION = 0.5; // of the width; longer labels go above their bars

/**
 * Beyond MAX_BAR_COUNT, bars that are not the best are omitted from the end.
 * @param {{title: string, quantity: string, unit: string, seriesOrder?: string[]}} options
 * @param {Bar[]} allBars
 */
export function createBarChart({ title, quantity, unit, seriesOrder = [] }, allBars) {
  const ranked = allBars.toSorted((a, b) => Number(b.isBest ?? 0) - Number(a.isBest ?? 0));
  const retained = new Set(ranked.slice(0, MAX_BAR_COUNT));
  const bars = allBars.filter((bar) => retained.has(bar));
  const series = [...new Set([...seriesOrder, ...bars.map((bar) => bar.series)])];
  /** @param {number} value */
  const formatValue = (value) =>
    /^[sJW]$/.test(unit) ? formatQuantity(value, unit) : formatNumber(value);
  /** @param {Bar} bar */
  const getValueLabel = (bar) => formatValue(bar.value) + (bar.isBest ? " ★ best" : "");
  /** @param {Bar} bar */
  const getRightEnd = (bar) => Math.max(0, bar.high ?? bar.value);
  const domain = [
    Math.min(0, min(bars, (bar) => bar.low ?? bar.value) ?? 0),
    max(bars, getRightEnd) ?? 0,
  ];
  if (domain[0] === domain[1]) domain[1] = 1;

  /** @param {number} width @returns {import("./figure.js").Drawing} */
  function draw(width) {
    const labelPixels = (max(bars, (bar) => measureText(bar.label)) ?? 0) + 16;
    const hasLabelsAbove = labelPixels > MAX_LABEL_FRACTION * width;
    const rowPixels = hasLabelsAbove ? 36 : 22;
    const marginLeft = hasLabelsAbove ? 16 : labelPixels;
    const marginRight = (max(bars, (bar) => measureText(getValueLabel(bar))) ?? 0) + 20;
    // The y scale is in pixels. This returns the centre of a bar.
    /** @param {Bar} _ @param {number} index */
    const getY = (_, index) => (index + 1) * rowPixels - 11;
    return {
      options: {
        height: rowPixels * bars.length + 50,
        marginLeft,
        marginRight,
        x: createAxis(quantity, unit, domain, (width - marginLeft - marginRight) / 90),
        y: { type: "linear", domain: [rowPixels * bars.length, 0], axis: null },
        marks: [
          rect(bars, {
            x1: 0,
            x2: "value",
            y1: (bar, index) => getY(bar, index) - BAR_PIXELS / 2,
            y2: (bar, index) => getY(bar, index) + BAR_PIXELS / 2,
            fill: (bar) => getColor(series.indexOf(bar.series)),
          }),
          ruleX([0], { strokeOpacity: hasLabelsAbove ? 0.2 : 1 }),
          ruleY(bars, { y: getY, x1: "low", x2: "high", strokeWidth: 1.5 }),
          text(bars, { x: getRightEnd, y: getY, text: getValueLabel, textAnchor: "start", dx: 6 }),
          text(bars, {
            y: getY,
            text: (bar) => fitText(bar.label, width - 20),
            frameAnchor: "left",
            ...(hasLabelsAbove ? { dy: -15 } : { dx: -8, textAnchor: "end" }),
          }),
        ],
      },
      legend: series.flatMap((label, index) => (label ? { label, color: getColor(index) } : [])),
      getTargets: (_, y) =>
        bars.map((bar, index) => ({
          box: [0, y.apply(index * rowPixels), width, y.apply((index + 1) * rowPixels)],
          getLines: () => [
            bar.label,
            `${quantity}: ${getValueLabel(bar)}`,
            bar.low != null && bar.high != null
              ? `90% interval: ${formatValue(bar.low)} to ${formatValue(bar.high)}`
              : "",
            bar.series ?? "",
          ],
        })),
      getRows: () =>
        allBars.map(({ label, value, low, high, ...rest }) => ({
          label: rest.name ?? label,
          [unit ? `${quantity} (${unit})` : quantity]: value,
          low,
          high,
          series: rest.series,
          best: rest.isBest,
        })),
    };
  }
  return createBlock(
    createFigure({ title, draw }),
    createOmissionNote(
      { left_out: allBars.length - bars.length },
      "bars, whose rows are in the table and the CSV file",
    ),
  );
}
