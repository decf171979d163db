#!/bin/bash
# minimal-debian.sh FOLDER
# Runs the README's two commands on a clone of this repository, in a new minimal Debian 12 that has
# only make and sudo. MIRROR chooses where its packages come from.
set -euo pipefail

root=$(realpath -m "$1")
rm -rf --one-file-system "$root"
debootstrap --variant=minbase --include=make,sudo bookworm "$root" ${MIRROR:+"$MIRROR"}
git clone --quiet . "$root/heaptop"
cp /etc/hosts "$root/etc"

# A mount of its own lets the tests make namespaces in it.
# shellcheck disable=SC2016 # for the inner shell
unshare --mount --pid --fork --kill-child bash -ec '
	mount --bind "$1" "$1"
	mount -t proc proc "$1/proc"
	mount --rbind /sys "$1/sys"
	mount --rbind /dev "$1/dev"
	cd "$1"
	mkdir host && pivot_root . host && umount --lazy /host
	cd /heaptop
	for target in demo test; do
		env -i PATH=/usr/bin:/usr/sbin sudo make $target
	done' init "$root"
