// Measures the text of charts, so that labels fit their space on screen and in downloads.
import { truncateMiddle } from "./format.js";

export const CHART_FONT = 'Helvetica, Arial, "Liberation Sans", sans-serif';
const MIN_CHARACTER_PIXELS = 2.5;
const context = /** @type {CanvasRenderingContext2D} */ (
  document.createElement("canvas").getContext("2d")
);
context.font = `12px ${CHART_FONT}`;

/** @param {string} text */
export const measureText = (text) => context.measureText(text).width;

/**
 * Truncates `text` to `maxPixels`. Returns the empty string if too little of it would remain.
 * @param {string} text
 * @param {number} maxPixels
 */
export function fitText(text, maxPixels) {
  let length = Math.min(text.length, Math.floor(maxPixels / MIN_CHARACTER_PIXELS));
  while (length >= Math.min(text.length, 5) && length > 0) {
    const candidate = truncateMiddle(text, length);
    const pixels = measureText(candidate);
    if (pixels <= maxPixels) return candidate;
    length = Math.min(length - 1, Math.ceil((length * maxPixels) / pixels));
  }
  return "";
}
