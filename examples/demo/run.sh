#!/bin/bash
# run.sh BUILD_FOLDER
# Starts a native and a Java program, then attaches heaptop to both as they run.
set -euo pipefail

build=$1
if [ "$(id -u)" != 0 ]; then
	echo "tracing needs root: run sudo make demo" >&2
	exit 1
fi

trap 'kill "${pids[@]}"' EXIT
"$build/demo/churn" &
pids=($!)
coproc java -Xmx128m -cp "$build/demo" Shop
pids+=($!)
read -r -u "${COPROC[0]}"

show() {
	printf '\n$ heaptop %s\n' "$*"
	"$build/heaptop" "$@"
}

show pauses -p "${pids[1]}" -d 2
show stat -p "${pids[0]},${pids[1]}" -d 3
printf '\nFor every process on this machine, live: sudo %s/heaptop\n' "$build"
