#!/bin/bash
# install-packages.sh LIST...
# Installs the missing packages of these lists. A line is a package, or "first | second choice".
set -euo pipefail

mapfile -t wanted < <(sed -e 's/#.*//' -e '/^\s*$/d' "$@" | sort -u)

if ! command -v apt-get >/dev/null; then
	echo "$0: no apt-get here, so nothing is installed; $* name Debian's packages" >&2
	exit 0
fi
apt=(apt-get -q -y --no-install-recommends --no-remove)
if plan=$("${apt[@]}" --simulate satisfy "${wanted[@]}" 2>/dev/null) && ! grep -q ^Inst <<<"$plan"; then
	exit 0
fi
if [ "$(id -u)" != 0 ]; then
	echo "$0: some packages of $* are missing: run this with sudo" >&2
	exit 1
fi

# Tests start their own servers, so a server's package must not start one, now or at the next boot.
policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ]; then
	trap 'rm -f $policy' EXIT
	printf '#!/bin/sh\nexit 101\n' >$policy
	chmod +x $policy
fi

apt-get -q update
mapfile -t new < <("${apt[@]}" --simulate satisfy "${wanted[@]}" |
	awk '$1 == "Inst" && $3 !~ /^\[/ { print $2 }' | grep -Fx -f <(printf '%s\n' "${wanted[@]}"))
DEBIAN_FRONTEND=noninteractive "${apt[@]}" satisfy "${wanted[@]}"

if [ -d /run/systemd/system ] && [ ${#new[@]} -gt 0 ]; then
	dpkg --listfiles "${new[@]}" | sed -n 's|.*/systemd/system/\([^/@]*\.service\)$|\1|p' |
		xargs -r systemctl disable
fi
