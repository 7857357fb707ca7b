// A flame graph of a tree of frames, with search and zoom. The root is at the top.
import { rect, text } from "@observablehq/plot";
import { hierarchy, max, partition, sum } from "d3";
import { createBlock, createButton, createElement, createParagraph } from "./dom.js";
import { createAxis, createFigure, redrawFigure } from "./figure.js";
import { formatPercent, formatQuantity } from "./format.js";
import { createName, getLabel } from "./names.js";
import { getState, setState } from "./state.js";
import { fitText } from "./text_width.js";

/**
 * A frame's energy is its own `energy_j` plus that of its children.
 * @typedef {import("./data").Named & {energy_j: number, children: Frame[]}} Frame
 * @typedef {import("d3").HierarchyRectangularNode<Frame>} FrameNode
 */

export const FLAME_KEYS = ["frame", "search"];
const ROW_PIXELS = 28;
const MIN_FRAME_PIXELS = 0.5;
// Labels are black on these in both themes.
/** @type {Record<string, string>} */
const COLOR_BY_KIND = {
  run: "#d5d9e0",
  range: "#a9c9f0",
  module: "#c9bdf0",
  operator: "#eee39a",
  kernel: "#f6c58b",
  copy: "#a5dcc0",
};
const OTHER_COLOR = "#d5d9e0";
const MATCH_COLOR = "#f08fe0";

/** @param {FrameNode} node */
const getEnergy = (node) => node.value ?? 0;

/**
 * @param {Frame} tree
 * @param {string} quantity the axis label
 */
export function createFlameGraph(tree, quantity) {
  const [frameKey, searchKey] = FLAME_KEYS;
  const sums = hierarchy(tree)
    .sum((frame) => frame.energy_j)
    .sort((a, b) => (b.value ?? 0) - (a.value ?? 0));
  const root = /** @type {import("d3").PartitionLayout<Frame>} */ (partition()).size([
    sums.value ?? 0,
    1,
  ])(sums);
  const nodes = root.descendants();
  let focused = nodes[Number(getState(frameKey))] ?? root;
  const searchInput = createElement("input", {
    type: "search",
    name: searchKey,
    autocomplete: "off",
    value: getState(searchKey) ?? "",
  });
  const searchResult = createElement("output", {});
  const focusedName = createElement("div", { className: "focused-frame" });

  /** @param {FrameNode} node */
  const isMatch = ({ data, depth }) =>
    depth > 0 &&
    searchInput.value !== "" &&
    (data.name ?? data.kind).toLowerCase().includes(searchInput.value.toLowerCase());
  /** @param {number} energy_j */
  const describeEnergy = (energy_j) =>
    `${formatQuantity(energy_j, "J")}, ${formatPercent(energy_j / getEnergy(root))} of the run`;

  function renderStatus() {
    const matches = nodes.filter(isMatch);
    // A match inside another one is already part of its energy.
    const outermost = matches.filter((node) => !node.ancestors().slice(1).some(isMatch));
    searchResult.value =
      searchInput.value &&
      `${matches.length} matching: ${describeEnergy(sum(outermost, getEnergy))}`;
    focusedName.replaceChildren(
      ...(focused === root ? [] : ["Zoomed to ", createName(focused.data)]),
    );
  }

  /** @param {FrameNode} node */
  function focusFrame(node) {
    focused = node;
    setState({ [frameKey]: node === root ? null : String(nodes.indexOf(node)) });
    renderStatus();
    redrawFigure(figure);
  }

  /** @param {number} width @returns {import("./figure.js").Drawing} */
  function draw(width) {
    const pixelsPerJoule = (width - 48) / getEnergy(focused);
    const frames = [...focused.ancestors().slice(1).reverse(), ...focused.descendants()]
      .map((node) => {
        const x1 = Math.max(node.x0 - focused.x0, 0);
        const x2 = Math.min(node.x1, focused.x1) - focused.x0;
        return { node, x1, x2, y1: node.depth, y2: node.depth + 1 };
      })
      .filter(({ x1, x2 }) => (x2 - x1) * pixelsPerJoule >= MIN_FRAME_PIXELS);
    const rowCount = max(frames, (frame) => frame.y2) ?? 1;
    /** @param {(typeof frames)[number]} frame */
    const fitLabel = ({ node, x1, x2 }) =>
      fitText(getLabel(node.data), (x2 - x1) * pixelsPerJoule - 8);
    /** @param {(typeof frames)[number]} frame */
    const getFill = ({ node }) =>
      isMatch(node) ? MATCH_COLOR : (COLOR_BY_KIND[node.data.kind] ?? OTHER_COLOR);
    return {
      options: {
        height: ROW_PIXELS * rowCount + 50,
        marginLeft: 16,
        x: { ...createAxis(quantity, "J", [0, getEnergy(focused)], width / 100), grid: false },
        y: { type: "linear", domain: [rowCount, 0], axis: null },
        marks: [
          rect(frames, {
            x1: "x1",
            x2: "x2",
            y1: "y1",
            y2: "y2",
            fill: getFill,
            insetTop: 1,
            stroke: "#fff",
            strokeWidth: 0.5,
          }),
          text(frames, {
            x: "x1",
            y: (frame) => frame.y1 + 0.5,
            text: fitLabel,
            textAnchor: "start",
            dx: 4,
            fill: "#000",
          }),
        ],
      },
      legend: Object.entries(COLOR_BY_KIND)
        .filter(([kind]) => kind !== "run" && frames.some(({ node }) => node.data.kind === kind))
        .concat(searchInput.value ? [[`contains ${searchInput.value}`, MATCH_COLOR]] : [])
        .map(([label, color]) => ({ label, color })),
      getTargets: (x, y) =>
        frames.map(({ node, x1, x2, y1, y2 }) => ({
          box: [x.apply(x1), y.apply(y1), x.apply(x2), y.apply(y2)],
          getLines: () => [getLabel(node.data), describeEnergy(getEnergy(node))],
          activate: () => focusFrame(node),
        })),
      getRows: () =>
        focused.descendants().map((node) => ({
          parents: node
            .ancestors()
            .slice(1, -1)
            .reverse()
            .map(({ data }) => data.name)
            .join(" > "),
          depth: node.depth,
          kind: node.data.kind,
          name: node.data.name,
          energy_j: getEnergy(node),
        })),
    };
  }

  const zoomOut = () => focusFrame(focused.parent ?? root);
  const resetZoom = () => focusFrame(root);
  const figure = createFigure({
    title: "Flame graph of joules",
    draw,
    keyCommands: { "-": zoomOut, 0: resetZoom },
    controls: [
      createButton("−", zoomOut, "Zoom out"),
      createButton("Reset", resetZoom, "Reset the zoom"),
    ],
  });
  searchInput.addEventListener("input", () => {
    renderStatus();
    redrawFigure(figure);
    setState({ [searchKey]: searchInput.value || null });
  });
  renderStatus();
  return createBlock(
    createParagraph(
      "A frame's width is its energy, and its parts lie below it. Select a frame to zoom into it.",
    ),
    createElement(
      "div",
      { className: "search" },
      createElement("label", {}, "Search", searchInput),
      searchResult,
    ),
    figure,
    focusedName,
  );
}
