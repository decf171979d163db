#!/bin/bash
# unpack.sh PACKAGE FOLDER
# Downloads the kernel that a Debian metapackage stands for, without installing it. FOLDER gets the
# image, and the few modules that init needs to mount the host's files.
set -euo pipefail

metapackage=$1
folder=$(realpath -m "$2")
modules='virtio|virtio_(ring|pci|pci_.*_dev)|9p|9pnet|9pnet_virtio|netfs|fscache|overlay'

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

package=$(apt-cache depends "$metapackage" | awk '/Depends: linux-image/ { print $2; exit }')
if [ -z "$package" ]; then
	echo "$0: apt knows no $metapackage; it is in Debian 12's archive (try apt-get update)" >&2
	exit 1
fi
apt-get -q -o APT::Sandbox::User="$(id -un)" download "$package"
dpkg-deb --extract ./*.deb files

release=${package#linux-image-}
mkdir -p "$folder/lib/modules/$release"
find files -regextype egrep -regex ".*/($modules)\.ko(\.xz)?" \
	-exec cp -t "$folder/lib/modules/$release" {} +
find "$folder/lib" -name '*.xz' -exec unxz -f {} +
cp "files/boot/vmlinuz-$release" "$folder/vmlinuz"
