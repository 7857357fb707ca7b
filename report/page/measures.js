// What benchmarks and sweeps share: a menu of measures, whose choice outlives other menus.
import { createBlock } from "./dom.js";
import { joinLabels } from "./format.js";
import { createSelector } from "./state.js";

/** @typedef {import("./data").Origin} Origin */
/** @typedef {{quantity: string, unit: string, needsEnergy?: boolean}} Measure */

/** @param {Measure} measure */
export const getMeasureName = ({ quantity, unit }) => (unit ? `${quantity} (${unit})` : quantity);

/**
 * Bars are colored by device, and by the source and scope of their energy.
 * @param {Origin} row
 * @param {Measure} measure
 */
export const getSeries = (row, { needsEnergy }) =>
  joinLabels(row.device ?? "unnamed device", needsEnergy && joinLabels(row.energy_from, row.scope));

/** @type {import("./table.js").Column<Origin>[]} */
export const ORIGIN_COLUMNS = [
  { title: "energy from", getValue: (row) => joinLabels(row.energy_from, row.scope) || null },
  { title: "device", getValue: (row) => row.device },
];

/**
 * @template {Measure} Item
 * @param {string} key
 * @param {Item[]} measures those that some row has
 * @param {(measure: Item) => Node} render
 */
export const createMeasureSelector = (key, measures, render) =>
  measures.length
    ? createSelector({ label: "Measure", key, items: measures, getName: getMeasureName, render })
    : createBlock();
