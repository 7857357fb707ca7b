// usage: node open_page.js PAGE.html
// Prints the seconds until a report has drawn itself in Chromium: main thread CPU time, then wall time.
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { BROWSERS, launchBrowser } from "../browser/browsers.js";

const browser = await launchBrowser(BROWSERS[0], process.cwd(), process.cwd());
const page = await browser.newPage();
const session = await page.createCDPSession();
await page.setViewport({ width: 1280, height: 900 });
await session.send("Performance.enable");
await page.goto(String(pathToFileURL(resolve(process.argv[2]))));
const wallTime_ms = await page.evaluate(
  () =>
    new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now())))),
);
const { metrics } = await session.send("Performance.getMetrics");
console.log(metrics.find(({ name }) => name === "ThreadTime").value, wallTime_ms / 1000);
await browser.close();
