// Saves rows as CSV, and a chart as a standalone SVG file.
import { create } from "d3";
import { createButton, createElement } from "./dom.js";
import { CHART_FONT, fitText } from "./text_width.js";

/** @typedef {Record<string, string | number | boolean | null | undefined>} CsvRow */
/** @typedef {{label: string, color: string}} LegendEntry */

const LEGEND_ROW_PIXELS = 18;

/**
 * Follows write_csv_text in cli/table.c: text that a spreadsheet would evaluate gets an apostrophe.
 * @param {CsvRow[string]} value
 */
function formatCsvField(value) {
  if (typeof value !== "string")
    return Number.isFinite(Number(value ?? Number.NaN))
      ? String(Number(Number(value).toPrecision(10)))
      : "";
  const text = value.replace(/^[=+\-@\t\r]/, "'$&");
  return /^$|^ |[,;\t"\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** @param {CsvRow[]} rows */
function formatCsv(rows) {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const records = [columns, ...rows.map((row) => columns.map((column) => row[column]))];
  return records.map((fields) => `${fields.map(formatCsvField).join(",")}\n`).join("");
}

/**
 * Returns black text on white in either theme, with the legend below the plot.
 * @param {string} title
 * @param {Element} plot
 * @param {LegendEntry[]} legend
 */
export function formatSvg(title, plot, legend) {
  const width = Number(plot.getAttribute("width"));
  const plotHeight = Number(plot.getAttribute("height"));
  const height = plotHeight + LEGEND_ROW_PIXELS * legend.length + 6;
  const svg = create("svg")
    .attr("width", width)
    .attr("height", height)
    .attr("viewBox", `0 0 ${width} ${height}`)
    .attr("color", "#000")
    .attr("font-family", CHART_FONT)
    .attr("font-size", 12);
  svg.append("title").text(title);
  svg.append("rect").attr("width", width).attr("height", height).attr("fill", "#fff");
  svg
    .append("g")
    .attr("text-anchor", "middle")
    .node()
    ?.append(...plot.querySelectorAll(":scope > :not(style)"));
  legend.forEach(({ label, color }, index) => {
    const entry = svg
      .append("g")
      .attr("transform", `translate(12,${plotHeight + 4 + LEGEND_ROW_PIXELS * index})`);
    entry.append("rect").attr("width", 10).attr("height", 10).attr("fill", color);
    entry
      .append("text")
      .attr("x", 16)
      .attr("y", 9)
      .text(fitText(label, width - 30));
  });
  // XML forbids most control characters, even as entities.
  return new XMLSerializer()
    .serializeToString(/** @type {Node} */ (svg.node()))
    .replace(/[\p{Cc}\uFFFE\uFFFF]/gu, " ");
}

/**
 * @param {string} title becomes the file's name
 * @param {"svg" | "csv"} extension
 * @param {() => string} getContents
 */
export function createDownloadButton(title, extension, getContents) {
  const format = extension.toUpperCase();
  const save = () => {
    const type = extension === "svg" ? "image/svg+xml" : "text/csv";
    const href = URL.createObjectURL(new Blob([getContents()], { type }));
    const stem = title.toLowerCase().match(/[a-z0-9]+/g) ?? [];
    createElement("a", { href, download: `${stem.join("-")}.${extension}` }).click();
  };
  return createButton(format, save, `Download ${format}: ${title}`);
}

/**
 * @param {string} title
 * @param {() => CsvRow[]} getRows
 */
export const createCsvButton = (title, getRows) =>
  createDownloadButton(title, "csv", () => formatCsv(getRows()));
