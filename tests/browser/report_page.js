// Operates a report as a user does, with real mouse, touch and keyboard input.
// biome-ignore-all lint/performance/useDomNodeTextContent: the tests read what is rendered
import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { TIMEOUT_MS } from "./browsers.js";
import { getFixture, TEMP_DIRECTORY } from "./fixtures.js";

export const DOWNLOAD_DIRECTORY = join(TEMP_DIRECTORY, "downloads");
const PREFIX_FACTORS = { "": 1, m: 1e-3, µ: 1e-6, n: 1e-9 };

/** The tests of all files. Each receives a ReportPage. */
export const TESTS = [];
export const defineTest = (name, run) => TESTS.push({ name, run });

export function assertNear(actual, expected, percent) {
  const tolerance = (Math.abs(expected) * percent) / 100;
  assert.ok(Math.abs(actual - expected) <= tolerance, `got ${actual}, expected ${expected}`);
}

/** Returns the first number in `text` that `unit` follows, such as 0.02 for "20 ms". */
export function parseQuantity(text, unit) {
  const match = text.match(new RegExp(`(-?[\\d,]*\\.?\\d+) ?([mµn]?)${unit}(?![a-z])`));
  assert.ok(match, `no value in ${unit}: ${text}`);
  return Number(match[1].replaceAll(",", "")) * PREFIX_FACTORS[match[2]];
}

export async function waitUntil(description, predicate) {
  const deadline = Date.now() + TIMEOUT_MS;
  while (!(await predicate())) {
    assert.ok(Date.now() < deadline, `timed out waiting for ${description}`);
    await setTimeout(20);
  }
}

export class ReportPage {
  constructor(page, browserName) {
    this.page = page;
    this.browserName = browserName;
    this.loadCount = 0;
  }

  async open(fixtureName, { fragment = "", width = 1200 } = {}) {
    const fixture = getFixture(fixtureName);
    await this.page.setViewport({ width, height: 900 });
    // A pointer left over a chart would replace the tooltip when the page scrolls.
    await this.page.mouse.move(0, 0);
    // A new query string forces a load, which a new fragment alone does not.
    await this.page.goto(`${pathToFileURL(fixture.pagePath)}?${++this.loadCount}#${fragment}`);
    return fixture;
  }

  getTexts(selector) {
    return this.page.$$eval(selector, (nodes) =>
      nodes.map((node) => node.innerText ?? node.textContent),
    );
  }

  async getText(selector) {
    return (await this.getTexts(selector)).join("\n");
  }

  /** Returns the body of the tables inside `selector`, as objects keyed by heading. */
  getRows(selector) {
    return this.page.$$eval(`${selector} tbody tr`, (rows) =>
      rows.map((row) => {
        const headings = row.closest("table").tHead.rows[0].cells;
        const entries = [...row.cells].map((cell, c) => [headings[c].innerText, cell.innerText]);
        return Object.fromEntries(entries);
      }),
    );
  }

  getState(key) {
    return this.page.evaluate((name) => new URLSearchParams(location.hash.slice(1)).get(name), key);
  }

  getSelection(key) {
    return this.page.$eval(`select[name=${key}]`, (menu) => menu.selectedOptions[0].text);
  }

  async selectOption(key, textPrefix) {
    const value = await this.page.$eval(
      `select[name=${key}]`,
      (menu, prefix) => [...menu.options].find((option) => option.text.startsWith(prefix)).value,
      textPrefix,
    );
    await this.page.select(`select[name=${key}]`, value);
  }

  /** Scrolls the first match to the viewport's centre, and returns the boxes of all matches. */
  getBoxes(selector) {
    return this.page.$$eval(selector, (nodes) => {
      nodes[0].scrollIntoView({ block: "center" });
      return nodes.map((node) => {
        const { left, top, right, bottom, width, height } = node.getBoundingClientRect();
        return { left, top, right, bottom, width, x: left + width / 2, y: top + height / 2 };
      });
    });
  }

  async drag(selector, startFraction, endFraction, button = "left") {
    const [{ left, width, y }] = await this.getBoxes(selector);
    const { mouse } = this.page;
    await mouse.move(Math.round(left + startFraction * width), Math.round(y));
    await mouse.down({ button });
    await mouse.move(Math.round(left + endFraction * width), Math.round(y));
    await mouse.up({ button });
  }

  async pressKeys(selector, ...keys) {
    await this.page.focus(selector);
    for (const key of keys) await this.page.keyboard.press(key);
  }

  /** Clicks a download button, and returns the text of the saved file. */
  async download(button) {
    const listFiles = () => readdirSync(DOWNLOAD_DIRECTORY).map((n) => join(DOWNLOAD_DIRECTORY, n));
    await (typeof button === "string" ? this.page.click(button) : button.click());
    // Browsers write to a temporary name, and Firefox first creates the final file empty.
    await waitUntil("the download", () => {
      const [path, ...others] = listFiles();
      const size = path && statSync(path, { throwIfNoEntry: false })?.size;
      return size > 0 && /\.(svg|csv)$/.test(path) && !others.length;
    });
    const [path] = listFiles();
    const text = readFileSync(path, "utf8");
    rmSync(path);
    return text;
  }
}
