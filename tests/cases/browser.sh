# shellcheck shell=bash
# Helpers for the cases that open a page.
command -v chromium >/dev/null || { echo "there is no chromium"; exit 77; }
# Runs the script on standard input in PAGE, with more options for Chromium. It fails if the script throws.
browse() {
  { cat "$1"; echo '<script>'; cat "$ROWMILL_REPO/tests/cases/browser.js"; echo 'try {'; cat; echo 'say("passed") } catch (error) { say(error) }</script>'; } >driven.html
  local sandbox=; [ "$(id -u)" != 0 ] || sandbox=--no-sandbox
  chromium --headless $sandbox --disable-gpu --no-first-run --disable-background-networking --disable-component-update \
    --disable-sync --user-data-dir="$PWD/profile" --window-size=1400,900 "${@:2}" --dump-dom "file://$PWD/driven.html" 2>/dev/null |
    sed -n 's/.*<title>\(result: .*\)<\/title>.*/\1/p' | is 'result: passed'
}
