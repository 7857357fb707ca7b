// Keeps the view in the URL's fragment, so that Back, reloading and links restore it.
import { createBlock, createElement } from "./dom.js";

const readParameters = () => new URLSearchParams(location.hash.slice(1));

/** @param {string} key */
export const getState = (key) => readParameters().get(key);

/**
 * @param {Record<string, string | null>} changes null deletes a key
 * @param {boolean} addsHistoryEntry
 */
export function setState(changes, addsHistoryEntry = false) {
  const parameters = readParameters();
  for (const [key, value] of Object.entries(changes))
    if (value == null) parameters.delete(key);
    else parameters.set(key, value);
  history[addsHistoryEntry ? "pushState" : "replaceState"](null, "", `#${parameters}`);
}

/**
 * @template Item
 * @typedef {object} SelectorOptions
 * @property {string} label
 * @property {string} key of the URL parameter
 * @property {Item[]} items
 * @property {(item: Item) => string} getName
 * @property {(item: Item) => string} [getId] the parameter's value; by default the name
 * @property {(item: Item) => Node} render
 * @property {Item} [defaultItem] by default the first
 * @property {string[]} [dependentKeys] parameters that a change of the selection deletes
 */

/**
 * A menu of items above the node that `render` returns for the selected one.
 * @template Item
 * @param {SelectorOptions<Item>} options
 */
export function createSelector(options) {
  const { key, items, getName, getId = getName, render, defaultItem = items[0] } = options;
  const ids = items.map(getId);
  // Without autocomplete="off", Back restores the menu's value and fires no change event.
  const menu = createElement(
    "select",
    { name: key, autocomplete: "off", disabled: items.length < 2 },
    ...items.map((item, index) => new Option(getName(item), ids[index])),
  );
  const storedIndex = ids.indexOf(getState(key) ?? "");
  menu.selectedIndex = storedIndex < 0 ? items.indexOf(defaultItem) : storedIndex;
  const view = createBlock(render(items[menu.selectedIndex]));
  menu.addEventListener("change", () => {
    const deletions = (options.dependentKeys ?? []).map((dependentKey) => [dependentKey, null]);
    setState({ ...Object.fromEntries(deletions), [key]: menu.value }, true);
    view.replaceChildren(render(items[menu.selectedIndex]));
  });
  return createBlock(createElement("label", {}, options.label, menu), view);
}
