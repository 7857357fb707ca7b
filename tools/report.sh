# The packages of kernwatt report, and the checks of its page's code. It needs tools/packages.sh,
# and the root of the source tree as the working directory.
# shellcheck shell=sh

# usage: install_node_modules build|check
# node_modules/installed-for records the lock file and the task; "check" includes "build".
install_node_modules() {
    lock_checksum=$(cksum <package-lock.json)
    ! grep -qsx -e "$lock_checksum $1" -e "$lock_checksum check" node_modules/installed-for || return 0
    command -v npm >/dev/null || install_packages npm || return
    echo "Installing the report's packages from npm" >&2
    if [ "$1" = check ]; then dev_option=--include=dev; else dev_option=--omit=dev; fi
    npm ci $dev_option --ignore-scripts --no-audit --no-fund --fetch-retries=1 --loglevel=error >/dev/null &&
        echo "$lock_checksum $1" >node_modules/installed-for
}

# With "check", also the browsers that the tests open pages in. Ubuntu has no package of Firefox.
install_report_packages() {
    if [ "$1" = check ]; then
        install_packages chromium fonts-liberation poppler-utils
        ! apt-cache show firefox-esr >/dev/null 2>&1 || install_packages firefox-esr
    elif [ -f report/prebuilt.js ]; then
        return 0 # a tarball contains the bundled script
    fi
    install_node_modules "$1" ||
        echo "Cannot install the npm packages of kernwatt report; continuing without them." >&2
}

lint_page() {
    install_node_modules check && npm run --silent lint
}
