// The menu and the table of runs. Both open a run.
import { createElement, createOmissionNote, createParagraph, createSection } from "./dom.js";
import { focusSection } from "./dom.js";
import { formatQuantity, joinLabels } from "./format.js";
import { createRunView, RUN_VIEW_KEYS } from "./run.js";
import { createSelector } from "./state.js";
import { createNumberColumn, createTable } from "./table.js";

/** @typedef {import("./data").Report} Report */
/** @typedef {import("./data").Run} Run */
/** @typedef {{id: string, run: Run, detail?: import("./data").Detail, gpu?: string | null}} Entry */

const RUN_KEY = "run";

/** @param {Run} run */
const createBriefView = (run) =>
  createSection(
    "summary",
    run.name,
    createParagraph(
      joinLabels(
        run.device,
        formatQuantity(run.time_s, "s"),
        run.measured_energy_j != null && `${formatQuantity(run.measured_energy_j, "J")} measured`,
      ),
    ),
    createParagraph(
      "This page has no launches or power readings of this run. ",
      `If it has any, kernwatt report --run ${run.run} shows them.`,
    ),
  );

/** @param {Report} report */
export function createRunSelector(report) {
  const detailsByRun = Map.groupBy(report.details.rows, (detail) => detail.run);
  /** @type {Entry[]} */
  const entries = [
    ...[...detailsByRun.values()].flatMap((details) =>
      details.map((detail, index) => ({
        id: index ? `${detail.run}.${index}` : String(detail.run),
        run: detail,
        detail,
        gpu: details.length > 1 ? (detail.gpu ?? detail.device) : null,
      })),
    ),
    ...report.runs.rows
      .filter((run) => !detailsByRun.has(run.run))
      .map((run) => ({ id: String(run.run), run })),
  ];
  const defaultItem = entries.find(({ detail }) => detail?.total) ?? entries[0];
  return (
    defaultItem &&
    createSelector({
      label: "Run",
      key: RUN_KEY,
      dependentKeys: RUN_VIEW_KEYS,
      items: entries.sort((a, b) => b.run.run - a.run.run),
      defaultItem,
      getId: (entry) => entry.id,
      getName: ({ run, gpu }) =>
        joinLabels(
          String(run.run),
          run.name,
          run.counter_source ? "with counters" : run.measured_energy_j != null && "metered",
          gpu,
        ),
      render: ({ run, detail }) => (detail ? createRunView(report, detail) : createBriefView(run)),
    })
  );
}

/** @param {Run} run */
function createRunLink({ run, name }) {
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    const menu = document.querySelector(`select[name=${RUN_KEY}]`);
    const opensNewTab = event.ctrlKey || event.metaKey || event.shiftKey;
    if (opensNewTab || !(menu instanceof HTMLSelectElement)) return;
    event.preventDefault();
    menu.value = String(run);
    menu.dispatchEvent(new Event("change", { bubbles: true }));
    queueMicrotask(() => focusSection("summary"));
  };
  return createElement("a", { href: `#${RUN_KEY}=${run}`, onclick }, name || `run ${run}`);
}

/** @param {Report} report */
export const createRunSection = ({ runs, details }) =>
  createSection(
    "runs",
    "Runs",
    createTable("runs", runs.rows, [
      { title: "run", getValue: (row) => row.run },
      { title: "name", getValue: (row) => row.name, renderCell: createRunLink },
      { title: "device", getValue: (row) => row.device },
      { title: "started (UTC)", getValue: (row) => row.started_at?.slice(0, 19).replace("T", " ") },
      createNumberColumn("time", (row) => row.time_s, "s"),
      createNumberColumn("measured", (row) => row.measured_energy_j, "J"),
      createNumberColumn("stored prediction", (row) => row.predicted_energy_j, "J"),
      { title: "scope", getValue: (row) => row.scope },
      { title: "counters", getValue: (row) => row.counter_source },
    ]),
    createOmissionNote(runs, "older runs"),
    createOmissionNote(details, "older runs' details; kernwatt report --run shows any one"),
  );
