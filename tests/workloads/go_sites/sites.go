// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

// Reads lines of "COMMAND MEBIBYTES", allocates that much at each of the command's sites, and
// answers with the growth of TotalAlloc.
package main

import (
	"fmt"
	"math/rand"
	"runtime"
	"time"
)

const (
	small = 64
	large = 64 << 10
)

var sink []byte

//go:noinline
func smallSite(count int) {
	for i := 0; i < count; i++ {
		sink = make([]byte, small) // line of smallSite
	}
}

//go:noinline
func twinSite(count int) {
	for i := 0; i < count; i++ {
		sink = make([]byte, small)
	}
}

//go:noinline
func largeSite() {
	sink = make([]byte, large)
}

func inlinedLeaf() {
	sink = make([]byte, 1024) // line of inlinedLeaf
}

func inlinedMiddle() {
	inlinedLeaf() // line of inlinedMiddle
}

//go:noinline
func host(count int) {
	for i := 0; i < count; i++ {
		inlinedMiddle() // line of host
	}
}

//go:noinline
func recurse(depth int) {
	if depth == 0 {
		largeSite()
	} else {
		recurse(depth - 1)
	}
}

func repeat(times int, work func()) {
	for i := 0; i < times; i++ {
		work()
	}
}

func smallUnit() { smallSite(large / small) }
func twinUnit()  { twinSite(large / small) }

func shuffle(units int, first, second func()) {
	for _, turn := range rand.New(rand.NewSource(1)).Perm(2 * units) {
		[]func(){first, second}[turn%2]()
	}
}

// Each gets its amount in units of one large object.
var commands = map[string]func(int){
	"interleaved": func(units int) { repeat(units, func() { smallUnit(); largeSite() }) },
	"phased":      func(units int) { repeat(units, smallUnit); repeat(units, largeSite) },
	"shuffled":    func(units int) { shuffle(units, smallUnit, largeSite) },
	"twins":       func(units int) { shuffle(units, smallUnit, twinUnit) },
	"lockstep": func(units int) {
		repeat(units*large/small, func() { smallSite(1); twinSite(1) })
	},
	"calm": func(units int) {
		repeat(units, func() { twinUnit(); time.Sleep(time.Millisecond) })
	},
	"small":   func(units int) { repeat(units, smallUnit) },
	"large":   func(units int) { repeat(units, largeSite) },
	"inlined": func(units int) { host(units * large / 1024) },
	"deep":    func(units int) { repeat(units, func() { recurse(300) }) },
	"collect": func(units int) { repeat(units, runtime.GC) },
	"off":     func(int) { runtime.MemProfileRate = 0 },
}

func totalAlloc() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.TotalAlloc
}

func main() {
	var command string
	var mebibytes int

	fmt.Println("ready")
	for {
		if _, err := fmt.Scan(&command, &mebibytes); err != nil {
			return
		}
		before := totalAlloc()
		commands[command](mebibytes << 20 / large)
		fmt.Println(totalAlloc() - before)
	}
}
