// Builds elements. User text is inserted only as text nodes.
import { formatInteger } from "./format.js";

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 */
export function createElement(tag, properties, ...children) {
  const created = document.createElement(tag);
  Object.assign(created, properties);
  for (const child of children) if (child) created.append(child);
  return created;
}

/** @param {Child[]} children */
export const createBlock = (...children) => createElement("div", {}, ...children);

/** @param {Child[]} children */
export const createParagraph = (...children) => createElement("p", {}, ...children);

/** @param {Child[]} children */
export const createAnswer = (...children) =>
  createElement("p", { className: "answer" }, ...children);

/** @param {string} text */
export const createStrong = (text) => createElement("strong", {}, text);

/** @param {string} text */
export const createWarning = (text) => createElement("p", { className: "warning" }, text);

/**
 * @param {string} text
 * @param {() => void} onclick
 * @param {string | null} ariaLabel
 */
export const createButton = (text, onclick, ariaLabel = null) =>
  createElement("button", { onclick, ariaLabel }, text);

/** @param {Child[]} children */
export const createToolbar = (...children) =>
  createElement("div", { className: "toolbar" }, ...children);

/** @param {Child[]} children sections, side by side where they fit */
export const createColumns = (...children) =>
  createElement("div", { className: "columns" }, ...children);

/**
 * @param {string} id
 * @param {string} title
 * @param {Child[]} children
 */
export const createSection = (id, title, ...children) =>
  createElement("section", { id, tabIndex: -1 }, createElement("h2", {}, title), ...children);

/**
 * Scrolls to the section, and moves the keyboard focus there.
 * @param {string} id
 */
export function focusSection(id) {
  document.getElementById(id)?.focus({ preventScroll: true });
  document.getElementById(id)?.scrollIntoView();
}

/**
 * Lists the entries of `definitions` whose term is in `usedTerms`.
 * @param {Record<string, string>} definitions
 * @param {(string | null | undefined)[]} usedTerms
 */
export function createGlossary(definitions, usedTerms) {
  const entries = Object.entries(definitions)
    .filter(([term]) => usedTerms.includes(term))
    .flatMap(([term, text]) => [createElement("dt", {}, term), createElement("dd", {}, text)]);
  return entries.length > 0 && createElement("dl", {}, ...entries);
}

/**
 * @param {{left_out: number}} list
 * @param {string} description
 */
export const createOmissionNote = (list, description) =>
  list.left_out > 0 &&
  createParagraph(
    `Omitted to limit the page size: ${formatInteger(list.left_out)} ${description}.`,
  );
