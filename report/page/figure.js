// A chart drawn by Observable Plot, with its legend, cursor and downloads.
import { plot } from "@observablehq/plot";
import { ticks } from "d3";
import { Cursor } from "./cursor.js";
import { createElement, createToolbar } from "./dom.js";
import { createCsvButton, createDownloadButton, formatSvg } from "./download.js";
import { choosePrefix } from "./format.js";
import { CHART_FONT } from "./text_width.js";

/**
 * @typedef {import("./cursor.js").Scale} Scale
 * @typedef {object} Drawing
 * @property {import("@observablehq/plot").PlotOptions} options with linear x and y scales
 * @property {import("./download.js").LegendEntry[]} [legend]
 * @property {(x: Scale, y: Scale) => import("./cursor.js").Target[]} getTargets in keyboard order
 * @property {() => import("./download.js").CsvRow[]} getRows
 * @typedef {object} FigureOptions
 * @property {string} title
 * @property {(width: number) => Drawing} draw
 * @property {import("./zoom.js").Zoom} [zoom]
 * @property {Record<string, () => void>} [keyCommands]
 * @property {import("./dom.js").Child[]} [controls]
 */

// These are readable on both themes. Text and axes use currentColor, so they follow the theme.
export const COLORS =
  "#3b7dd0 #e8862e #3aa676 #d1495b #8e6bc4 #2bb0c4 #d2b02a #d678b5 #8fb339 #a9714b".split(" ");
export const GREY = "#9aa4b2";
const DOWNLOAD_WIDTH = 720;
const MIN_WIDTH = 240;
const KEY_HELP = "Arrow keys read the values. Plus and minus zoom, and 0 resets.";

/** @param {number} index */
export const getColor = (index) => COLORS[index % COLORS.length];

/**
 * @param {string} name
 * @param {string} unit gets an SI prefix if it is s, J or W
 * @param {number[]} domain
 * @param {number} tickCount
 * @returns {import("@observablehq/plot").ScaleOptions}
 */
export function createAxis(name, unit, domain, tickCount) {
  const { prefix, factor } = choosePrefix(
    /^[sJW]$/.test(unit) ? 10 * Math.max(...domain.map(Math.abs)) : 1,
  );
  return {
    type: "linear",
    domain,
    label: unit ? `${name} (${prefix}${unit})` : name,
    labelAnchor: "center",
    labelArrow: "none",
    grid: true,
    ticks: ticks(domain[0], domain[1], Math.max(2, tickCount)),
    tickFormat: (value) => String(Number((value * factor).toPrecision(9))),
  };
}

/** @param {Drawing} drawing @param {number} width */
const renderPlot = ({ options }, width) =>
  plot({
    width,
    marginTop: 10,
    marginRight: 32,
    marginBottom: 40,
    marginLeft: 64,
    style: { fontSize: "12px", fontFamily: CHART_FONT },
    ...options,
    x: { ...options.x, labelOffset: 36 },
  });

/** @param {import("./download.js").LegendEntry} entry */
function createLegendItem({ label, color }) {
  const swatch = createElement("i", {});
  swatch.style.background = color;
  return createElement("li", {}, swatch, label);
}

/**
 * Redraws a figure, such as after its data or the window's width changed.
 * @param {Element} figure
 */
export const redrawFigure = (figure) => figure.dispatchEvent(new Event("redraw"));

/** @param {FigureOptions} options */
export function createFigure({ title, draw, zoom, keyCommands, controls = [] }) {
  const canvas = createElement("div", { ariaHidden: "true" });
  const frame = createElement(
    "div",
    { className: zoom ? "plot zoomable" : "plot", tabIndex: 0, role: "application" },
    canvas,
  );
  frame.setAttribute("aria-roledescription", "chart");
  frame.setAttribute("aria-label", `${title}. ${zoom || keyCommands ? KEY_HELP : ""}`);
  const cursor = new Cursor(frame, zoom, keyCommands);
  const legend = createElement("ul", { className: "legend" });
  const getWidth = () => Math.max(frame.clientWidth, MIN_WIDTH);
  const exportSvg = () => {
    const drawing = draw(DOWNLOAD_WIDTH);
    return formatSvg(title, renderPlot(drawing, DOWNLOAD_WIDTH), drawing.legend ?? []);
  };
  const toolbar = createToolbar(
    ...controls,
    createDownloadButton(title, "svg", exportSvg),
    createCsvButton(title, () => draw(getWidth()).getRows()),
  );
  const figure = createElement(
    "figure",
    {},
    frame,
    createElement("div", { className: "footer" }, legend, toolbar),
  );

  const redraw = () => {
    const width = getWidth();
    const drawing = draw(width);
    const svg = renderPlot(drawing, width);
    const scales = /** @type {Scale[]} */ ([svg.scale("x"), svg.scale("y")]);
    canvas.replaceChildren(svg);
    legend.replaceChildren(...(drawing.legend ?? []).map(createLegendItem));
    cursor.setLayout({
      width,
      height: Number(svg.getAttribute("height")),
      scales,
      targets: drawing.getTargets(scales[0], scales[1]),
    });
  };
  figure.addEventListener("redraw", redraw);
  zoom?.addEventListener("change", redraw);
  queueMicrotask(redraw); // by then the figure is attached, and has a width
  return figure;
}
