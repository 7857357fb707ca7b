// Parses the embedded JSON, and renders the view that the URL names.
import { createBenchmarkSection } from "./benchmarks.js";
import { createMeasuredClockSection } from "./clocks.js";
import { createElement, createParagraph, focusSection } from "./dom.js";
import { redrawFigure } from "./figure.js";
import { joinLabels } from "./format.js";
import { createModelSection } from "./models.js";
import { assignLabels } from "./names.js";
import { createRunSection, createRunSelector } from "./runs.js";
import { createSweepSection } from "./sweeps.js";
import { setPrinting } from "./table.js";

/** @type {import("./data").Report} */
const report = JSON.parse(document.getElementById("data")?.textContent ?? "");
const navigationBar = createElement("nav", {});
const main = createElement("main", {});

function renderNavigation() {
  const links = [...main.querySelectorAll("section:not(#summary)")].map(({ id, firstChild }) => {
    // Following the link would replace the view in the URL's fragment.
    /** @param {Event} event */
    const onclick = (event) => {
      event.preventDefault();
      focusSection(id);
    };
    return createElement("a", { href: `#${id}`, onclick }, firstChild?.textContent);
  });
  navigationBar.replaceChildren(...links);
}

function renderView() {
  const sections = [
    createRunSelector,
    createModelSection,
    createMeasuredClockSection,
    createBenchmarkSection,
    createSweepSection,
    createRunSection,
  ].flatMap((create) => create(report) || []);
  main.replaceChildren(...sections);
  renderNavigation();
}

document.title = joinLabels(report.database, "kernwatt");
assignLabels(
  [...report.details.rows, ...report.comparisons.rows].flatMap(
    ({ kernels }) => /** @type {import("./data").Named[]} */ (kernels.rows),
  ),
);
document.body.prepend(
  createElement("header", {}, createElement("h1", {}, document.title), navigationBar),
  main,
  createElement(
    "footer",
    {},
    createParagraph(
      "In a chart, the arrow keys read values, + and − zoom, Shift with an arrow pans, and 0 resets.",
    ),
    createParagraph(`Made by ${report.version}, with Observable Plot and D3 (ISC licence).`),
  ),
);
renderView();
main.addEventListener("change", renderNavigation);
addEventListener("hashchange", renderView);
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));

let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== drawnWidth) main.querySelectorAll("figure").forEach(redrawFigure);
  drawnWidth = innerWidth;
});
