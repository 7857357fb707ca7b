// A table that sorts by any column, downloads as CSV, and prints in full.
import { createBlock, createButton, createElement, createToolbar } from "./dom.js";
import { createCsvButton } from "./download.js";
import { formatInteger, formatQuantity } from "./format.js";
import { createName, getLabel } from "./names.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [unit] of getValue, for the CSV header
 * @property {(row: Row) => string | number | null | undefined} getValue the sort key and CSV field
 * @property {(row: Row) => string | Node} [renderCell]
 * @property {(row: Row) => import("./download.js").CsvRow} [getCsvFields] replaces getValue there
 */

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number | null | undefined} getValue
 * @param {(value: number | null | undefined, unit: string) => string} format
 * @returns {Column<Row>}
 */
export const createNumberColumn = (title, getValue, unit = "", format = formatQuantity) => ({
  title,
  unit,
  getValue,
  renderCell: (row) => format(getValue(row), unit),
});

/**
 * @param {string} title
 * @returns {Column<import("./data").Named>}
 */
export const createNameColumn = (title) => ({
  title,
  getValue: getLabel,
  renderCell: createName,
  getCsvFields: (row) => ({ [title]: row.name ?? row.kind }),
});

// Laying out thousands of rows would dominate the page's load time.
const INITIAL_ROW_COUNT = 30;
const COLLATOR = new Intl.Collator("en", { numeric: true });

/**
 * Missing values sort last for either `sign`.
 * @param {string | number | null | undefined} a
 * @param {string | number | null | undefined} b
 * @param {number} sign
 */
function compareValues(a, b, sign) {
  if (a == null || b == null) return Number(a == null) - Number(b == null);
  return sign * (typeof a === "number" ? a - Number(b) : COLLATOR.compare(a, String(b)));
}

/**
 * Shows all rows of every table while `isPrinting`.
 * @param {boolean} isPrinting
 */
export function setPrinting(isPrinting) {
  for (const table of document.querySelectorAll("table"))
    table.dispatchEvent(new Event(isPrinting ? "printstart" : "printend"));
}

/**
 * Omits the columns that have no value in any row.
 * @template Row
 * @param {string} title
 * @param {Row[]} rows
 * @param {Column<Row>[]} allColumns
 */
export function createTable(title, rows, allColumns) {
  const columns = allColumns.filter((column) => rows.some((row) => column.getValue(row) != null));
  const classNames = columns.map((column) => {
    if (rows.some((row) => typeof column.getValue(row) === "number")) return "number";
    return rows.some((row) => String(column.getValue(row) ?? "").length > 24) ? "long" : "";
  });
  /** @param {Row} row */
  const createRow = (row) => {
    const cells = columns.map(({ renderCell, getValue }, c) =>
      createElement(
        "td",
        { className: classNames[c] },
        renderCell ? renderCell(row) : String(getValue(row) ?? ""),
      ),
    );
    return createElement("tr", {}, ...cells);
  };
  const sorted = [...rows];
  const body = createElement("tbody", {});
  const renderRows = (showsAll = Boolean(showAllButton.hidden)) =>
    body.replaceChildren(
      ...sorted.slice(0, showsAll ? rows.length : INITIAL_ROW_COUNT).map(createRow),
    );
  const showAllButton = createButton(`Show all ${formatInteger(rows.length)}`, () => {
    showAllButton.hidden = true;
    renderRows();
    scroller.focus({ preventScroll: true });
  });
  showAllButton.hidden = rows.length <= INITIAL_ROW_COUNT;
  renderRows();

  const headers = columns.map((column, c) => {
    const sortRows = () => {
      const previousOrder = headers[c].getAttribute("aria-sort");
      const isDescending = previousOrder
        ? previousOrder === "ascending"
        : classNames[c] === "number";
      for (const header of headers) header.removeAttribute("aria-sort");
      headers[c].setAttribute("aria-sort", isDescending ? "descending" : "ascending");
      sorted.sort((a, b) =>
        compareValues(column.getValue(a), column.getValue(b), isDescending ? -1 : 1),
      );
      renderRows();
    };
    return createElement("th", { className: classNames[c] }, createButton(column.title, sortRows));
  });
  const head = createElement("thead", {}, createElement("tr", {}, ...headers));
  const table = createElement("table", {}, head, body);
  table.addEventListener("printstart", () => showAllButton.hidden || renderRows(true));
  table.addEventListener("printend", () => showAllButton.hidden || renderRows());
  const scroller = createElement(
    "div",
    { className: "scroll", tabIndex: 0, role: "group", ariaLabel: title },
    table,
  );
  /** @param {Row} row */
  const toCsvRow = (row) =>
    Object.assign(
      {},
      ...columns.map(
        (column) =>
          column.getCsvFields?.(row) ?? {
            [column.unit ? `${column.title} (${column.unit})` : column.title]: column.getValue(row),
          },
      ),
    );
  return createBlock(
    scroller,
    createToolbar(
      showAllButton,
      createCsvButton(title, () => sorted.map(toCsvRow)),
    ),
  );
}
