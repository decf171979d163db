#!/bin/bash
# install-runtimes.sh LIST...
# For each line "NAME SPEC..." of these lists, installs conda-forge's SPECs into .runtimes/NAME.
set -euo pipefail

sed -e 's/#.*//' -e '/^\s*$/d' "$@" | sort -u | while read -r -a words; do
	name=${words[0]}
	if [ -d ".runtimes/$name" ]; then
		continue
	elif ! command -v micromamba >/dev/null; then
		echo "no micromamba on PATH: the tests on $name will be skipped"
		continue
	fi
	echo "installing ${words[*]:1} into .runtimes/$name"
	if ! micromamba create --quiet --yes --prefix "$PWD/.runtimes/$name" \
		--override-channels --channel conda-forge "${words[@]:1}" </dev/null; then
		rm -rf ".runtimes/$name"
		exit 1
	fi
done
