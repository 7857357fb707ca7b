// Gives each kernel a label that no other kernel has, and a control that opens its full name.
import { createButton, createElement } from "./dom.js";

/** @typedef {import("./data").Named} Named */

/** @type {Map<string, string>} */
const labelByName = new Map();

/**
 * Returns the identifiers and numbers of each name that not all of `names` contain.
 * @param {string[]} names
 */
function findDistinctTokens(names) {
  const tokenLists = names.map((name) => [...new Set(name.match(/[a-z0-9]{1,32}/gi))]);
  const occurrences = Map.groupBy(tokenLists.flat(), (token) => token);
  /** @param {string} token */
  const countNames = (token) => occurrences.get(token)?.length ?? 0;
  return tokenLists.map((tokens) =>
    tokens
      .filter((token) => countNames(token) < names.length)
      .sort((a, b) => countNames(a) - countNames(b)),
  );
}

/**
 * Where short names collide, appends the rarest token of each full name, or else a number.
 * @param {Named[]} kernels every kernel of the page
 */
export function assignLabels(kernels) {
  for (const [brief, group] of Map.groupBy(kernels, (kernel) => kernel.brief)) {
    const names = [...new Set(group.flatMap((kernel) => kernel.name ?? []))];
    const suffixes = names.length > 1 ? findDistinctTokens(names).map(([token]) => token) : [];
    const bySuffix = Map.groupBy(suffixes, (suffix) => suffix);
    names.forEach((name, index) => {
      const suffix = suffixes[index];
      const distinction = suffix && bySuffix.get(suffix)?.length === 1 ? suffix : index + 1;
      labelByName.set(name, names.length > 1 ? `${brief} [${distinction}]` : (brief ?? name));
    });
  }
}

/** @param {Named} kernel */
export const getLabel = ({ kind, name, brief }) =>
  name == null ? kind : (labelByName.get(name) ?? brief ?? name);

/**
 * The kernel's label, which expands to its full name if that differs.
 * @param {Named} kernel
 */
export function createName(kernel) {
  const label = getLabel(kernel);
  const { name } = kernel;
  if (name == null || name === label) return label;
  const code = createElement("code", {}, name);
  const copyButton = createButton("Copy", async () => {
    getSelection()?.selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(name);
      copyButton.textContent = "Copied";
    } catch {
      copyButton.textContent = "Selected"; // plain HTTP has no clipboard API
    }
  });
  return createElement("details", {}, createElement("summary", {}, label), code, copyButton);
}
