#!/bin/bash
# deb.sh FOLDER VERSION
# Packs what `make install` has put in FOLDER/debian/heaptop. The package goes beside FOLDER.
set -euo pipefail
umask 022

root=$1/debian/heaptop
version=$2

install -D -m 644 LICENSE "$root/usr/share/doc/heaptop/copyright"
cp -r README.md docs "$root/usr/share/doc/heaptop"
gzip -9nr "$root/usr/share/man"
strip "$root/usr/bin/heaptop"
mkdir "$root/DEBIAN"
chmod -R u=rwX,go=rX "$root"

# dpkg's tools expect a source package around them.
cp packaging/control "$1/debian"
printf 'heaptop (%s) unstable; urgency=medium\n\n  * Release.\n\n -- %s  %s\n' "$version" \
	"$(sed -n 's/^Maintainer: //p' packaging/control)" "$(date -R)" >"$1/debian/changelog"
cd "$1"
dpkg-shlibdeps debian/heaptop/usr/bin/heaptop
dpkg-gencontrol -Pdebian/heaptop
dpkg-deb --root-owner-group --build debian/heaptop ..
