// A trained model's predictions against measured power, and its worst workloads.
import { line } from "@observablehq/plot";
import { extent } from "d3";
import { createAnswer, createBlock, createColumns, createElement } from "./dom.js";
import { createOmissionNote, createSection } from "./dom.js";
import { GREY, getColor } from "./figure.js";
import { addSign, formatInteger, formatNumber, formatQuantity, joinLabels } from "./format.js";
import { createScatterChart } from "./scatter.js";
import { createSelector } from "./state.js";
import { createNumberColumn, createTable } from "./table.js";

/** @typedef {import("./data").Model} Model */

const ZOOM_KEY = "model-zoom";

/** @param {import("./format.js").OptionalNumber} percent */
const formatError = (percent) => `${formatNumber(percent)}%`;

/** @param {Model} model */
function createResidualChart({ residuals, scope }) {
  const points = residuals.rows
    .toSorted((a, b) => a.x - b.x)
    .map(({ workload, mhz, x, y }) => ({
      x,
      y,
      getLines: () => [
        joinLabels(workload, mhz != null && `${mhz} MHz`),
        `measured ${formatQuantity(x, "W")}, predicted ${formatQuantity(y, "W")}`,
        `error ${addSign(formatError(100 * (y / x - 1)))}`,
      ],
      row: { workload, core_mhz: mhz, measured_w: x, predicted_w: y },
    }));
  const diagonal = extent(points.flatMap(({ x, y }) => [x, y])).map((watts) => [watts, watts]);
  return createBlock(
    createScatterChart({
      title: "Predicted against measured power",
      zoomKey: ZOOM_KEY,
      axes: [
        [`measured ${scope} power`, "W"],
        ["predicted", "W"],
      ],
      sets: [
        { label: "a workload at one pair of clocks", color: getColor(0), radius: 2.5, points },
      ],
      marks: [line(diagonal, { stroke: GREY, clip: true })],
    }),
    createOmissionNote(residuals, "points, chosen at random"),
  );
}

/** @param {Model} model */
const createWorstTable = ({ worst }) =>
  createBlock(
    createElement("h3", {}, "Worst workloads"),
    createTable("worst workloads", worst.rows, [
      { title: "workload", getValue: (row) => row.workload },
      createNumberColumn("mean error", (row) => row.error_percent, "%", formatError),
      createNumberColumn(
        "with sign",
        (row) => row.bias_percent,
        "%",
        (percent) => addSign(formatError(percent)),
      ),
      createNumberColumn("measured", (row) => row.measured_w, "W"),
      createNumberColumn("predicted", (row) => row.predicted_w, "W"),
    ]),
  );

/** @param {Model} model */
const createModelView = (model) =>
  createBlock(
    createAnswer(
      model.held_out
        ? `Each workload is predicted by a fit that left it out. The mean error is ${formatError(model.error_percent)} over ${formatInteger(model.held_out)} rows.`
        : "These are the training rows, so the error is underestimated.",
    ),
    createColumns(createResidualChart(model), createWorstTable(model)),
  );

/** @param {import("./data").Report} report */
export const createModelSection = ({ models }) =>
  models.rows.length > 0 &&
  createSection(
    "models",
    "Predicted against measured",
    createSelector({
      label: "Model",
      key: "model",
      dependentKeys: [ZOOM_KEY],
      items: models.rows,
      getName: (model) => joinLabels(model.device, model.counter_source, model.scope),
      render: createModelView,
    }),
    createOmissionNote(models, "models"),
  );
