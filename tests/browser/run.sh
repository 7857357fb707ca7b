#!/bin/sh
# Runs the tests of the report page in real browsers, and prints TAP. BUILD names the build tree.
# Arguments go to node, such as --test-name-pattern=Firefox.
directory=$(dirname "$0")
skip_all() { echo "1..0 # SKIP $1" && exit 0; }
! grep -q '^#define KW_REPORT_PROBLEM' "$BUILD/config.h" || skip_all "built without report"
[ -d "$directory/../../node_modules/puppeteer-core" ] || skip_all "run npm ci in the source tree"
node -e 'process.exit(+(parseInt(process.versions.node) < 26))' 2>/dev/null || skip_all "needs Node.js 26"
exec node --test-reporter=tap "$@" "$directory/main.js"
