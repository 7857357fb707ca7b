// A prediction's joules by the part of the chip that uses them.
import { createBarChart } from "./bars.js";
import { createBlock, createGlossary, createParagraph, createSection } from "./dom.js";
import { getLabel } from "./names.js";
import { createSelector } from "./state.js";

export const UNIT_KEY = "unit-of";
const MAX_MENU_ITEMS = 200;

// The units of models/power/terms.c.
const DEFINITIONS = {
  static: "Power drawn with no work: leakage, clocks and the rest of the board.",
  issue: "Keeping the cores awake, and scheduling blocks and instructions of any kind.",
  integer: "Integer and logic arithmetic.",
  fp32: "Single and half precision arithmetic, and special functions.",
  fp64: "Double precision arithmetic.",
  tensor: "The tensor cores' matrix arithmetic.",
  shared: "Accesses to shared memory.",
  l1: "Accesses to the L1 and texture caches.",
  l2: "Accesses to the L2 cache.",
  dram: "Traffic to the GPU's main memory.",
  pcie: "Transfers over PCI Express.",
};

/** @param {import("./data").Detail} detail */
export function createUnitSection({ kernels, total, model }) {
  const rows = [...(total ? [total] : []), ...kernels.rows]
    .filter((row) => row.energy_j)
    .slice(0, MAX_MENU_ITEMS);
  /** @param {import("./data").Kernel} row */
  const render = ({ units = {} }) =>
    createBlock(
      createBarChart(
        { title: "Joules by unit", quantity: `${model?.scope} energy`, unit: "J" },
        Object.entries(units)
          .map(([label, value]) => ({ label, value }))
          .sort((a, b) => b.value - a.value),
      ),
      createGlossary(DEFINITIONS, Object.keys(units)),
    );
  return (
    rows.length > 0 &&
    createSection(
      "units",
      "Joules by unit",
      createParagraph("How the model splits the predicted energy among the parts of the chip."),
      createSelector({
        label: "Of",
        key: UNIT_KEY,
        items: rows,
        getName: (row) => (row === total ? "the whole run" : getLabel(row)),
        getId: (row) => String(rows.indexOf(row)),
        render,
      }),
    )
  );
}
