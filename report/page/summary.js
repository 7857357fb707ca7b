// The top of a run: its energy, largest consumers, idle share and clock advice, in words.
import { formatClocks } from "./clocks.js";
import { createAnswer, createBlock, createElement, createOmissionNote } from "./dom.js";
import { createParagraph, createSection, createStrong, createWarning } from "./dom.js";
import { describeRatio, formatInteger, formatPercent, formatQuantity } from "./format.js";
import { formatRange, joinLabels } from "./format.js";
import { createName } from "./names.js";

/** @typedef {import("./data").Detail} Detail */

const CONSUMER_COUNT = 3;
const MAX_LAUNCH_RATE_RATIO = 1.25;

/** @param {Detail} detail */
const getMeasurement = (detail) =>
  detail.card_energy_j == null
    ? { energy_j: detail.measured_energy_j, scope: detail.scope }
    : { energy_j: detail.card_energy_j, scope: detail.card_scope };

/**
 * Older versions stored the sum of a trace's durations as its time, which its launches exceed.
 * @param {Detail} detail
 */
export const getRunTime = ({ time_s, timeline }) =>
  Math.max(time_s ?? 0, timeline?.end_s ?? 0) || null;

/** @param {Detail} detail */
function describeMeasurement(detail) {
  const { energy_j, scope } = getMeasurement(detail);
  const { time_s } = detail;
  return (
    energy_j != null &&
    createAnswer(
      "This run used ",
      createStrong(formatQuantity(energy_j, "J")),
      time_s
        ? ` in ${formatQuantity(time_s, "s")}, a mean of ${formatQuantity(energy_j / time_s, "W")}`
        : "",
      `, measured by a meter${scope ? ` of the ${scope}` : ""}.`,
    )
  );
}

/** @param {Detail} detail */
function describePrediction(detail) {
  const { total, model } = detail;
  if (total?.energy_j == null || !model) return null;
  const measurement = getMeasurement(detail);
  // A prediction excludes the time spent in replays.
  const isPartial = (total.time_s ?? 0) < 0.99 * (detail.time_s ?? 0);
  // The total of a log with several GPUs sums their times.
  const time_s = Math.min(total.time_s ?? 0, detail.time_s || Number.POSITIVE_INFINITY);
  const interval = formatRange(total.energy_lo_j, total.energy_hi_j, "J");
  return createAnswer(
    measurement.energy_j == null ? "This run used " : "The model gives ",
    createStrong(formatQuantity(total.energy_j, "J")),
    ` in ${formatQuantity(time_s, "s")}${isPartial ? " of its time" : ""},`,
    ` a mean of ${formatQuantity(total.energy_j / time_s, "W")},`,
    ` predicted for the ${model.scope} from ${model.signals.replace(/, (\w+)$/, " and $1")}`,
    interval ? ` (90% interval: ${interval}).` : ".",
    measurement.energy_j && measurement.scope === model.scope && !isPartial
      ? ` That is ${describeRatio(total.energy_j / measurement.energy_j)} than measured.`
      : "",
  );
}

/**
 * Two runs rarely do the same amount of work, so this compares their mean power. That is valid only
 * if they launch at a similar rate, which a replayed or mostly idle run does not.
 * @param {Detail} detail
 */
function describeTwin({ twin, total, model, launches }) {
  if (!twin?.measured_energy_j || !twin.time_s) return null;
  const measured_w = twin.measured_energy_j / twin.time_s;
  const introduction = `Run ${twin.run}, of the same name, was metered at a mean of ${formatQuantity(measured_w, "W")} (${twin.scope})`;
  if (!total?.power_w || !total.time_s || model?.scope !== twin.scope)
    return createAnswer(`${introduction}.`);
  const launchRatio = launches && twin.launches ? twin.launches / launches : null;
  const rateRatio = launchRatio ? (launchRatio * total.time_s) / twin.time_s : 1;
  if (Math.max(rateRatio, 1 / rateRatio) > MAX_LAUNCH_RATE_RATIO)
    return createAnswer(
      `${introduction}. It had ${describeRatio(rateRatio, "more", "fewer")} launches per second, so the two are not comparable.`,
    );
  return createAnswer(
    `${introduction}, so the predicted mean power is `,
    createStrong(describeRatio(total.power_w / measured_w, "higher", "lower")),
    ".",
    launchRatio != null &&
      Math.abs(launchRatio - 1) > 0.005 &&
      ` That run had ${describeRatio(launchRatio, "more", "fewer")} launches, so their joules are not comparable.`,
  );
}

/** @param {Detail} detail */
function describeConsumers(detail) {
  const { kernels, total, origin } = detail;
  const hasEnergy = kernels.rows.some((row) => row.name != null && row.energy_j != null);
  const whole = hasEnergy ? total?.energy_j : getRunTime(detail);
  const items = kernels.rows
    .filter((row) => row.name != null)
    .flatMap((row) => {
      const value = hasEnergy ? row.energy_j : row.time_s;
      return value ? [{ row, value }] : [];
    })
    .slice(0, CONSUMER_COUNT)
    .map(({ row, value }) =>
      createElement(
        "li",
        {},
        createStrong(
          formatQuantity(value, hasEnergy ? "J" : "s") +
            (whole ? ` (${formatPercent(value / whole)})` : ""),
        ),
        " ",
        createName(row),
      ),
    );
  const heading = origin === "table" ? "The most energy per call:" : "The largest consumers:";
  return (
    items.length > 0 &&
    createBlock(
      createAnswer(
        hasEnergy ? heading : "The longest kernels (joules per kernel need counters and a model):",
      ),
      createElement("ol", {}, ...items),
    )
  );
}

/** @param {Detail} detail */
function describeIdleTime(detail) {
  const { idle, total } = detail;
  const [idle_s, time_s] =
    idle && total ? [idle.time_s, total.time_s] : [detail.idle_s, detail.time_s];
  return (
    idle_s != null &&
    time_s != null &&
    time_s > 0 &&
    createAnswer(
      "The GPU was idle for ",
      createStrong(formatPercent(idle_s / time_s)),
      " of the time",
      idle?.energy_j != null && total?.energy_j
        ? `, which took ${formatPercent(idle.energy_j / total.energy_j)} of the energy.`
        : ".",
    )
  );
}

/**
 * @param {import("./data").Advice} advice
 * @param {string} setting
 */
const describeSaving = (advice, setting) => [
  createStrong(setting),
  ` saves ${formatPercent(advice.saving)} (± ${formatPercent(advice.saving_half_width)}) of the energy,`,
  ` and is ${describeRatio(1 + advice.slowdown, "slower", "faster")}`,
  ` (± ${formatPercent(advice.slowdown_half_width)}).`,
];

/** @param {Detail} detail */
function describeAdvice({ curves, total, model, limit_advice }) {
  const advice = total && model?.signals !== "temperature" && curves.rows[0]?.advice;
  if (!advice) return null;
  const limit = `a slowdown of at most ${formatPercent(advice.max_slowdown)}`;
  return createAnswer(
    ...(advice.point
      ? [`For ${limit}, running at `, ...describeSaving(advice, formatClocks(advice.point))]
      : [createStrong("Keep the clocks"), `: no others are sure to save energy with ${limit}.`]),
    ...(limit_advice?.point
      ? [
          ` ${advice.point ? "Alternatively, a" : "A"} `,
          ...describeSaving(
            limit_advice,
            `power limit of ${formatQuantity(limit_advice.limit_w, "W")}`,
          ),
        ]
      : []),
    !model?.saw_clocks && " This is extrapolated from a model trained at one setting of clocks.",
  );
}

/** @param {Detail} detail */
export function createSummarySection(detail) {
  const { model, exit_status, launches } = detail;
  const runTime = formatQuantity(getRunTime(detail), "s");
  const energies = [describeMeasurement(detail), describePrediction(detail)].filter(Boolean);
  if (!energies.length && detail.origin !== "table")
    energies.push(
      createAnswer(runTime && `This run took ${runTime}. `, "Its total energy is not known."),
    );
  return createSection(
    "summary",
    detail.name,
    !detail.complete && createWarning("The recording is partial."),
    Boolean(exit_status) && createWarning(`The program exited with status ${exit_status}.`),
    detail.problem && createWarning(`There is no prediction: ${detail.problem}.`),
    ...energies,
    describeTwin(detail),
    describeConsumers(detail),
    describeIdleTime(detail),
    describeAdvice(detail),
    createParagraph(
      joinLabels(
        detail.command,
        detail.device,
        Boolean(launches) && `${formatInteger(launches)} launch${launches === 1 ? "" : "es"}`,
        detail.counter_source && `${detail.counter_source} counters`,
        model && `${model.device} model from ${model.from}`,
      ),
    ),
    ...detail.notes.rows.map(({ note }) => createParagraph(`Note: ${note}`)),
    createOmissionNote(detail.notes, "notes"),
  );
}
