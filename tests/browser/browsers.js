// Starts the system's Chromium or Firefox with no network access.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import puppeteer from "puppeteer-core";

const findExecutable = (...names) =>
  names
    .flatMap((name) => process.env.PATH.split(delimiter).map((directory) => join(directory, name)))
    .find(existsSync);

export const BROWSERS = [
  {
    name: "Chromium",
    executablePath: findExecutable("chromium"),
    browser: "chrome",
    pipe: true,
    args: [
      ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
      "--disable-gpu",
      "--disable-quic",
      "--disable-background-networking",
      "--disable-component-update",
      "--host-resolver-rules=MAP * ~NOTFOUND",
    ],
  },
  {
    name: "Firefox",
    executablePath: findExecutable("firefox-esr"),
    browser: "firefox",
    extraPrefsFirefox: {
      "network.dns.disabled": true,
      "network.connectivity-service.enabled": false,
      "network.captive-portal-service.enabled": false,
      "network.trr.mode": 5,
      "dom.push.connection.enabled": false,
      "dom.w3c_touch_events.enabled": 1,
      "browser.download.alwaysOpenPanel": false,
    },
  },
];

export const TIMEOUT_MS = 180_000;

export const launchBrowser = (options, homeDirectory, downloadPath) =>
  puppeteer.launch({
    ...options,
    timeout: TIMEOUT_MS,
    env: { ...process.env, HOME: homeDirectory },
    downloadBehavior: { policy: "allow", downloadPath },
  });
