# Runs a page's commands as they are written. One that goes on until Ctrl-C is left running once it is up.
set -euo pipefail
declare -A running=()

finish() {
  kill "${running[$1]}"
  wait "${running[$1]}" || { cat "$1.log" >&2; exit 1; }
  unset "running[$1]"
}

finish_all() {
  for verb in listen consume demo run servers; do
    if [ -n "${running[$verb]:-}" ]; then finish "$verb"; fi
  done
}
trap finish_all EXIT

leave_running() {
  local ready=$1 verb=$2
  shift
  if [ -n "${running[$verb]:-}" ]; then finish "$verb"; fi
  : >"$verb.log"
  "$PYTHON" -m enwalk "$@" >>"$verb.log" 2>&1 &
  running[$verb]=$!
  until grep -q "$ready" "$verb.log"; do
    kill -0 "${running[$verb]}" || { cat "$verb.log" >&2; exit 1; }
    sleep 0.1
  done
}

enwalk() {
  case "$*" in
    run* | "demo --serve") leave_running "Running as" "$@" ;;
    consume) leave_running Consuming "$@" ;;
    listen*) leave_running "Listening to" "$@" ;;
    servers*) leave_running "Both are up" "$@" ;;
    *) "$PYTHON" -m enwalk "$@" ;;
  esac
}

# The tests are what is running, in the environment that uv has made.
uv() { if [ "$2" != pytest ]; then "${@:2}"; fi; }
curl() { command curl --fail --silent --show-error --noproxy '*' "$@"; }
