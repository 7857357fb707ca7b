// Formats numbers and labels. A missing value is the empty string.

/** @typedef {number | null | undefined} OptionalNumber */

/** @param {(string | null | undefined | false)[]} parts */
export const joinLabels = (...parts) => parts.filter(Boolean).join(" · ");

const INTEGER_FORMAT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {OptionalNumber} value */
export const formatInteger = (value) => (value == null ? "" : INTEGER_FORMAT.format(value));

/** @param {OptionalNumber} value */
export const formatNumber = (value) =>
  value == null || Math.abs(value) >= 1000
    ? formatInteger(value)
    : String(Number(value.toPrecision(3)));

/**
 * Returns the SI prefix for `value`, which is empty from 1 upwards, and its conversion factor.
 * @param {number} value
 */
export function choosePrefix(value) {
  const step = value ? Math.min(3, Math.max(0, -Math.floor(Math.log10(Math.abs(value)) / 3))) : 0;
  return { prefix: ["", "m", "µ", "n"][step], factor: 1000 ** step };
}

/**
 * @param {OptionalNumber} value
 * @param {string} unit
 */
export function formatQuantity(value, unit) {
  if (value == null) return "";
  const { prefix, factor } = choosePrefix(value);
  return `${formatNumber(value * factor)} ${prefix}${unit}`;
}

/**
 * @param {OptionalNumber} low
 * @param {OptionalNumber} high
 * @param {string} unit
 */
export const formatRange = (low, high, unit) =>
  low == null || high == null
    ? ""
    : `${formatQuantity(low, unit)} to ${formatQuantity(high, unit)}`;

/**
 * Formats a time interval with enough decimals to tell its bounds apart.
 * @param {number} start_s
 * @param {number} end_s
 */
export function formatTimeSpan(start_s, end_s) {
  const decimalCount = Math.min(9, Math.max(0, 1 - Math.floor(Math.log10(end_s - start_s))));
  return `${start_s.toFixed(decimalCount)} to ${end_s.toFixed(decimalCount)} s`;
}

/** @param {OptionalNumber} fraction */
export function formatPercent(fraction) {
  if (fraction == null || !Number.isFinite(fraction)) return "";
  const percent = 100 * fraction;
  if (Math.abs(percent) >= 1000) return `${formatInteger(percent)}%`;
  const isTiny = Math.abs(percent) < 0.1 && Math.abs(percent) >= 1e-4;
  return `${Number(isTiny ? percent.toPrecision(1) : percent.toFixed(1))}%`;
}

/**
 * Prefixes `text` with a plus sign if it is a positive number.
 * @param {string} text
 */
export const addSign = (text) => (Number.parseFloat(text) > 0 ? `+${text}` : text);

/**
 * Describes a ratio as, for example, "6.1% more" or "3% less".
 * @param {number} ratio
 */
export const describeRatio = (ratio, greater = "more", smaller = "less") =>
  `${formatPercent(Math.abs(ratio - 1))} ${ratio < 1 ? smaller : greater}`;

/**
 * Removes the middle of `text`, since similar labels differ at their ends. If little fits, it
 * removes the end instead.
 * @param {string} text
 * @param {number} maxLength
 */
export function truncateMiddle(text, maxLength) {
  if (text.length <= maxLength) return text;
  const tailLength = maxLength < 24 ? 0 : Math.floor(maxLength / 2);
  return `${text.slice(0, maxLength - tailLength - 1)}…${text.slice(text.length - tailLength)}`;
}
