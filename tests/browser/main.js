// Runs every test in each browser, one browser at a time. Any error in the console fails a test.
import assert from "node:assert/strict";
import { mkdirSync, rmSync } from "node:fs";
import { after, test } from "node:test";
import { BROWSERS, launchBrowser, TIMEOUT_MS } from "./browsers.js";
import { TEMP_DIRECTORY } from "./fixtures.js";
import { DOWNLOAD_DIRECTORY, ReportPage, TESTS } from "./report_page.js";
import "./test_answers.js";
import "./test_charts.js";
import "./test_display.js";
import "./test_downloads.js";
import "./test_navigation.js";
import "./test_ranges.js";
import "./test_studies.js";
import "./test_timeline.js";

let session = null;

/** Starts the browser on first use. Its tests share one tab, since a new one costs a process. */
async function getSession(options) {
  if (session?.options === options) return session;
  await session?.browser.close();
  mkdirSync(DOWNLOAD_DIRECTORY, { recursive: true });
  const browser = await launchBrowser(options, TEMP_DIRECTORY, DOWNLOAD_DIRECTORY);
  const page = await browser.newPage();
  const errors = [];
  page.setDefaultTimeout(TIMEOUT_MS);
  page.on("pageerror", (error) => errors.push(String(error)));
  page.on("console", (message) => errors.push(message.text()));
  session = { options, browser, errors, report: new ReportPage(page, options.name) };
  return session;
}

after(async () => {
  await session?.browser.close();
  rmSync(TEMP_DIRECTORY, { recursive: true, force: true, maxRetries: 5 });
});

for (const options of BROWSERS) {
  const skip = !options.executablePath && `${options.name} is not installed`;
  for (const { name, run } of TESTS)
    test(`${options.name}: ${name}`, { skip }, async () => {
      const { report, errors } = await getSession(options);
      errors.length = 0;
      await run(report);
      assert.deepEqual(errors, []);
    });
}
