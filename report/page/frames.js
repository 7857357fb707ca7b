// Builds the flame graph's tree from a run's stacks: ranges, modules, operators and kernels.
import { sum } from "d3";
import { createOmissionNote, createSection } from "./dom.js";
import { createFlameGraph } from "./flame.js";

/** @typedef {import("./flame.js").Frame} Frame */

const PATH_SEPARATOR = " > ";

/**
 * @param {string} kind
 * @param {string | null} name
 * @returns {Frame}
 */
const createFrame = (kind, name) => ({ kind, name, brief: name, energy_j: 0, children: [] });

/**
 * Returns the frame at the path `names` below `parent`, after adding those that are missing.
 * @param {Frame} parent
 * @param {string} kind
 * @param {string[]} names
 */
function findOrAddFrame(parent, kind, names) {
  let frame = parent;
  for (const name of names) {
    const { children } = frame;
    const child = children.find((other) => other.kind === kind && other.name === name);
    frame = child ?? createFrame(kind, name);
    if (!child) children.push(frame);
  }
  return frame;
}

/** @param {import("./data").Detail} detail */
export function createFlameSection({ kernels, stacks, total, model, name }) {
  if (!total?.energy_j || !stacks) return null;
  const root = createFrame("run", name);
  // Energy that the page omits stays with the enclosing frame.
  root.energy_j = Math.max(0, total.energy_j - sum(stacks.rows, (stack) => stack.energy_j));
  for (const { path, modules, energy_j, leaves } of stacks.rows) {
    const range = findOrAddFrame(root, "range", path?.split(PATH_SEPARATOR) ?? []);
    const frame = findOrAddFrame(range, "module", modules);
    frame.energy_j += Math.max(0, energy_j - sum(leaves, (leaf) => leaf[1]));
    for (const [key, leaf_j, operator] of leaves) {
      const named = typeof key === "number" ? kernels.rows[key] : createFrame(key, null);
      const parent = findOrAddFrame(frame, "operator", operator ? [operator] : []);
      parent.children.push({ ...named, energy_j: leaf_j, children: [] });
    }
  }
  return createSection(
    "flame",
    "Where the joules go",
    createFlameGraph(root, `${model?.scope} energy`),
    createOmissionNote(stacks, "ranges or modules, which kernwatt export --as folded lists"),
  );
}
