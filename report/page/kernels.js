// The table of a run's kernels, for the whole run or for the timeline's zoomed interval.
import { max, sum } from "d3";
import { createBlock, createElement, createGlossary, createOmissionNote } from "./dom.js";
import { createParagraph, createSection } from "./dom.js";
import { formatInteger, formatNumber, formatPercent, formatRange } from "./format.js";
import { formatTimeSpan } from "./format.js";
import { createNameColumn, createNumberColumn, createTable } from "./table.js";

/** @typedef {import("./data").Kernel} Kernel */
/** @typedef {import("./data").Detail} Detail */

const DEFINITIONS = {
  idle: "Time in which the GPU ran nothing.",
  unattributed: "Work that the counters saw, and that no traced launch explains.",
  resolved: "Counter samples gave this row's own counts.",
  replayed: "Replays of its launches gave this kernel's own counts.",
  "split by time": "Too short to sample alone, it got a share of its neighbours' counts.",
  extrapolated:
    "Over 10% of its energy is at rates or clocks outside the model's training, or the model is another device's.",
};

/**
 * @param {Kernel} row
 * @param {number} fullScale_j the energy that corresponds to the full width
 */
function createIntervalBar({ energy_j, energy_lo_j, energy_hi_j }, fullScale_j) {
  const spans = [
    [0, energy_j],
    [energy_lo_j, energy_hi_j],
  ].map(([from, to]) => {
    const span = createElement("span", {});
    span.style.left = `${(100 * (from ?? 0)) / fullScale_j}%`;
    span.style.width = `${(100 * ((to ?? 0) - (from ?? 0))) / fullScale_j}%`;
    return span;
  });
  return createElement("span", { className: "interval" }, ...spans);
}

/**
 * @param {string} nameTitle
 * @param {Kernel[]} rows
 * @param {number | null | undefined} total_j
 */
function createKernelTable(nameTitle, rows, total_j) {
  const fullScale_j = max(rows, (row) => row.energy_hi_j ?? row.energy_j) ?? 1;
  /** @param {Kernel} row */
  const getFraction = ({ energy_j }) => (total_j && energy_j != null ? energy_j / total_j : null);
  /** @type {import("./table.js").Column<Kernel>[]} */
  const columns = [
    createNameColumn(nameTitle),
    createNumberColumn("energy", (row) => row.energy_j, "J"),
    {
      title: "share",
      getValue: getFraction,
      renderCell: (row) =>
        createBlock(formatPercent(getFraction(row)), createIntervalBar(row, fullScale_j)),
    },
    {
      title: "90% interval",
      getValue: (row) => row.energy_hi_j,
      renderCell: (row) => formatRange(row.energy_lo_j, row.energy_hi_j, "J"),
      getCsvFields: ({ energy_lo_j, energy_hi_j }) => ({ energy_lo_j, energy_hi_j }),
    },
    createNumberColumn("time", (row) => row.time_s, "s"),
    {
      title: "power",
      unit: "W",
      getValue: (row) => row.power_w,
      renderCell: ({ power_w, power_hi_w }) =>
        power_w == null
          ? ""
          : `${formatNumber(power_w)} ± ${formatNumber((power_hi_w ?? power_w) - power_w)} W`,
    },
    createNumberColumn("launches", (row) => row.launches, "", formatInteger),
    { title: "quality", getValue: (row) => row.quality },
  ];
  return createBlock(
    createTable(`${nameTitle}s`, rows, columns),
    createGlossary(
      DEFINITIONS,
      rows.flatMap((row) => [row.kind, row.quality]),
    ),
  );
}

/**
 * @param {import("./lanes.js").Lanes} lanes
 * @param {import("./zoom.js").Interval} interval
 */
function createIntervalView(lanes, interval) {
  const rows = lanes.sumInterval(interval);
  const isComplete = rows.every((row) => row.energy_j != null);
  return [
    createParagraph(
      `From ${formatTimeSpan(...interval)} only, as zoomed above.`,
      rows.some((row) => row.energy_j != null) && " Each kernel counts at its mean power.",
      !rows.length && " No launch ran.",
    ),
    createKernelTable("kernel", rows, isComplete ? sum(rows, (row) => row.energy_j) : null),
  ];
}

/**
 * @param {Detail} detail
 * @param {import("./zoom.js").Zoom} zoom
 * @param {import("./lanes.js").Lanes | null} lanes
 */
export function createKernelSection({ kernels, model, total, origin }, zoom, lanes) {
  if (!kernels.rows.length) return null;
  const isTable = origin === "table";
  const wholeRunView = createBlock(
    createParagraph(
      model && `Predicted ${model.scope} energy${isTable ? " of one call" : ""}. `,
      "Select a heading to sort by it, or a short name to see it in full.",
    ),
    createKernelTable(isTable ? "workload" : "kernel", kernels.rows, total?.energy_j),
    createOmissionNote(kernels, "smaller rows, which kernwatt sql lists"),
  );
  const view = createBlock();
  const render = () =>
    view.replaceChildren(
      ...(lanes && !zoom.isInitial ? createIntervalView(lanes, zoom.domains[0]) : [wholeRunView]),
    );
  zoom.addEventListener("change", render);
  render();
  return createSection("kernels", isTable ? "Workloads" : "Kernels", view);
}
