// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

// With a way to read a heap profile linked in, as in most servers, the runtime samples by itself.
package main

import (
	"io"
	"runtime/pprof"
)

func init() {
	commands["pprof"] = func(int) { _ = pprof.WriteHeapProfile(io.Discard) }
}
