// Decodes a Timeline, and gives each kernel's time in any interval.

/** @typedef {import("./data").Kernel} Kernel */
/** @typedef {import("./zoom.js").Interval} Interval */
/** @typedef {{kernel: Kernel, power_w: number | null, cumulative_s: Float64Array}} DecodedLane */

const MIN_TIME_S = 1e-12; // less is a rounding error

/** @param {string} kind @returns {Kernel} */
export const createUnnamedRow = (kind) => ({
  kind,
  name: null,
  brief: null,
  launches: null,
  time_s: null,
});

export class Lanes {
  /**
   * @param {import("./data").Timeline} timeline
   * @param {Kernel[]} kernels
   */
  constructor(timeline, kernels) {
    this.end_s = timeline.end_s;
    this.cell_s = (timeline.end_s / timeline.bin_count) * timeline.stride;
    this.cellCount = Math.ceil(timeline.bin_count / timeline.stride);
    this.kernelLanes = timeline.lanes.map((lane) =>
      this.decodeLane(lane, kernels[lane.kernel ?? -1] ?? createUnnamedRow("unlisted kernels")),
    );
    this.gapLanes = timeline.gaps
      ? [this.decodeLane(timeline.gaps, createUnnamedRow("between launches"))]
      : [];
  }

  /** @param {number} cell */
  getCellStart(cell) {
    return Math.min(cell * this.cell_s, this.end_s);
  }

  /**
   * @param {import("./data").Lane} lane
   * @param {Kernel} kernel
   * @returns {DecodedLane}
   */
  decodeLane({ levels, scale, power_w }, kernel) {
    const cumulative_s = new Float64Array(this.cellCount + 1);
    let cell = 0;
    for (const level of levels) {
      if (level > 0)
        cumulative_s[cell + 1] =
          level * scale * (this.getCellStart(cell + 1) - this.getCellStart(cell));
      cell += level > 0 ? 1 : -level;
    }
    for (let c = 0; c < this.cellCount; c++) cumulative_s[c + 1] += cumulative_s[c];
    return { kernel, power_w, cumulative_s };
  }

  /**
   * Returns the lane's time in `interval`. A cell that is partly inside counts in proportion.
   * @param {DecodedLane} lane
   * @param {Interval} interval
   */
  computeTime({ cumulative_s }, interval) {
    const [before_s, through_s] = interval.map((time_s) => {
      const cell = Math.max(0, Math.min(Math.floor(time_s / this.cell_s), this.cellCount - 1));
      const start_s = this.getCellStart(cell);
      const fraction = Math.min(1, (time_s - start_s) / (this.getCellStart(cell + 1) - start_s));
      return cumulative_s[cell] + fraction * (cumulative_s[cell + 1] - cumulative_s[cell]);
    });
    return through_s - before_s;
  }

  /**
   * Returns the lanes with time in `interval`, the longest first.
   * @param {Interval} interval
   */
  rankLanes(interval, lanes = this.kernelLanes) {
    return lanes
      .map((lane) => ({ lane, time_s: this.computeTime(lane, interval) }))
      .filter(({ time_s }) => time_s > MIN_TIME_S)
      .sort((a, b) => b.time_s - a.time_s);
  }

  /**
   * Returns the rows of the kernel table for `interval`, by energy and then by time.
   * @param {Interval} interval
   * @returns {Kernel[]}
   */
  sumInterval(interval) {
    return this.rankLanes(interval, [...this.kernelLanes, ...this.gapLanes])
      .map(({ lane: { kernel, power_w }, time_s }) => ({
        ...kernel,
        time_s,
        energy_j: power_w == null ? null : power_w * time_s,
        energy_lo_j: null,
        energy_hi_j: null,
        launches: null,
      }))
      .sort((a, b) => (b.energy_j ?? 0) - (a.energy_j ?? 0));
  }

  /**
   * Splits `interval` at cell boundaries into about `maxCount` intervals, or fewer.
   * @param {Interval} interval
   * @param {number} maxCount
   */
  splitInterval([min_s, max_s], maxCount) {
    const step = Math.ceil((max_s - min_s) / this.cell_s / maxCount);
    /** @type {Interval[]} */
    const columns = [];
    for (let cell = Math.floor(min_s / this.cell_s); cell < this.cellCount; cell += step) {
      const start_s = Math.max(min_s, this.getCellStart(cell));
      const end_s = Math.min(max_s, this.getCellStart(cell + step));
      if (start_s >= max_s) break;
      if (end_s - start_s > MIN_TIME_S) columns.push([start_s, end_s]);
    }
    return columns;
  }
}
