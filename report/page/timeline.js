// The charts over time, which share one zoom.
import { createOmissionNote, createParagraph, createSection, createWarning } from "./dom.js";
import { formatQuantity } from "./format.js";
import { createKernelChart } from "./kernel_chart.js";
import { createPowerChart, getPowerSeries } from "./power_chart.js";
import { createRangeChart } from "./range_chart.js";

/**
 * @param {import("./data").Detail} detail
 * @param {import("./zoom.js").Zoom} zoom
 * @param {import("./lanes.js").Lanes | null} lanes
 */
export function createTimelineSection(detail, zoom, lanes) {
  const power = getPowerSeries(detail);
  const ranges = detail.ranges.rows;
  if (!power.length && !lanes) return null;
  return createSection(
    "timeline",
    power.length ? "Power over time" : "Kernels over time",
    createParagraph(
      "Drag across a chart to zoom. ",
      lanes && `Launches are summed over ${formatQuantity(lanes.cell_s, "s")} or more.`,
    ),
    detail.timeline?.is_complete === false &&
      createWarning("Some launches have no stored time, and are not drawn."),
    power.length > 0 && createPowerChart(power, zoom, zoom.createButtons()),
    ranges.some((range) => range.instances.length) && createRangeChart(ranges, zoom),
    ranges.some((range) => range.instances.length < range.count) &&
      createParagraph(
        "Some instances of ranges are not drawn: frequent ranges are sampled, and those outside the recording are absent.",
      ),
    createOmissionNote(detail.ranges, "ranges"),
    lanes && createKernelChart(lanes, zoom, power.length ? [] : zoom.createButtons()),
    createOmissionNote(detail.power, "sources of power"),
  );
}
