#!/bin/bash
# boot.sh KERNEL_FOLDER COMMAND...
# Runs a command, from the current folder, on a kernel that unpack.sh has fetched. The guest is
# emulated, has no network, and cannot change the host's files.
set -euo pipefail

kernel=$(realpath "$1")
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

mkdir -p "$scratch/root/bin"
cp -r "$kernel/lib" "$(dirname "$0")/init" "$scratch/root"
cp /bin/busybox "$scratch/root/bin"
{
	printf 'export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root TERM=dumb CI=%q\n' "${CI:-}"
	printf 'cd %q && uname -r &&' "$PWD"
	printf ' %q' "$@"
} >"$scratch/root/command"
(cd "$scratch/root" && find . | busybox cpio -o -H newc 2>/dev/null) >"$scratch/initramfs"

timeout --foreground "${GUEST_TIMEOUT:-900}" qemu-system-x86_64 -accel tcg -cpu Nehalem -smp 2 -m 3G \
	-nodefaults -nic none -display none -serial stdio -no-reboot \
	-kernel "$kernel/vmlinuz" -initrd "$scratch/initramfs" \
	-append 'console=ttyS0 quiet loglevel=3 panic=-1 oops=panic mitigations=off no_timer_check' \
	-virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
	</dev/null | sed -u 's/\r$//' | tee "$scratch/console"
grep -qx 'guest status 0' "$scratch/console"
