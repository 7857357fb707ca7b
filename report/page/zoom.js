// The visible part of a chart's axes. It is kept in the URL, and several charts may share it.
import { createButton } from "./dom.js";
import { getState, setState } from "./state.js";

/** @typedef {[low: number, high: number]} Interval */

const MIN_SPAN_FRACTION = 1e-5; // of an axis's limits

export class Zoom extends EventTarget {
  /**
   * Each array has an interval for the x axis, and optionally one for the y axis.
   * @param {string} key of the URL parameter
   * @param {Interval[]} limits
   * @param {Interval[]} initialDomains
   */
  constructor(key, limits, initialDomains = limits) {
    super();
    this.key = key;
    this.limits = limits;
    this.initialDomains = initialDomains;
    const bounds = (getState(key) ?? "").split(",").map(Number);
    /** @type {Interval[]} */
    const stored = limits.map((_, axis) => [bounds[2 * axis], bounds[2 * axis + 1]]);
    const isValid = stored.every(([low, high]) => low < high && Number.isFinite(high - low));
    /** @type {Interval[]} */
    this.domains = isValid ? this.clampDomains(stored) : initialDomains;
  }

  get isInitial() {
    return String(this.domains) === String(this.initialDomains);
  }

  /**
   * @param {Interval[]} domains
   * @returns {Interval[]}
   */
  clampDomains(domains) {
    return this.limits.map(([min, max], axis) => {
      const [low, high] = domains[axis];
      const span = Math.max(high - low, (max - min) * MIN_SPAN_FRACTION);
      const start = Math.max(min, Math.min(low, max - span));
      return span >= (max - min) * (1 - 1e-6) ? [min, max] : [start, start + span];
    });
  }

  /** @param {Interval[] | null} domains null restores the initial ones */
  setDomains(domains) {
    this.domains = domains ? this.clampDomains(domains) : this.initialDomains;
    this.dispatchEvent(new Event("change"));
    const bounds = this.domains.flat().map((bound) => Number(bound.toPrecision(9)));
    setState({ [this.key]: this.isInitial ? null : String(bounds) });
  }

  /**
   * @param {number} factor of each span; below 1 zooms in
   * @param {number[]} anchor the point that does not move; by default the centre
   */
  scaleBy(factor, anchor = this.domains.map(([low, high]) => (low + high) / 2)) {
    this.setDomains(
      this.domains.map(([low, high], axis) => [
        anchor[axis] + (low - anchor[axis]) * factor,
        anchor[axis] + (high - anchor[axis]) * factor,
      ]),
    );
  }

  /** @param {number[]} fractions of each axis's span */
  panBy(fractions) {
    this.setDomains(
      this.domains.map(([low, high], axis) => {
        const shift = (high - low) * fractions[axis];
        return [low + shift, high + shift];
      }),
    );
  }

  createButtons() {
    const hasOneAxis = this.limits.length === 1;
    return [
      createButton("+", () => this.scaleBy(0.5), "Zoom in"),
      createButton("−", () => this.scaleBy(2), "Zoom out"),
      hasOneAxis && createButton("←", () => this.panBy([-0.5]), "Earlier"),
      hasOneAxis && createButton("→", () => this.panBy([0.5]), "Later"),
      createButton("Reset", () => this.setDomains(null), "Reset the zoom"),
    ];
  }
}
