// Allocates on command and reports the runtime's own totals. It collects only while it works.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"syscall"
	"time"
)

const largeSize = 1 << 20

type node struct {
	next  *node
	value [7]int
}

var kept [20000]*node
var large []byte

func allocateSmall(count int) (sum int) {
	for i := 0; i < count; i++ {
		fresh := &node{next: kept[(i+1)%len(kept)]}
		if fresh.next != nil {
			sum += fresh.next.value[0]
			fresh.next.next = nil
		}
		fresh.value[0] = i
		kept[i%len(kept)] = fresh
	}
	return sum
}

func allocateLarge(count int) int {
	for i := 0; i < count; i++ {
		large = make([]byte, largeSize)
	}
	return count
}

func onOwnThread(allocate func(int) int, count int) int {
	tid := make(chan int)
	go func() {
		runtime.LockOSThread()
		allocate(count)
		tid <- syscall.Gettid()
	}()
	return <-tid
}

func collecting(work func()) {
	debug.SetGCPercent(100)
	work()
	debug.SetGCPercent(-1)
	runtime.GC()
}

func totals() map[string]uint64 {
	sample := []metrics.Sample{{Name: "/gc/pauses:seconds"}}
	var stats runtime.MemStats
	var pauses uint64

	metrics.Read(sample)
	for _, count := range sample[0].Value.Float64Histogram().Counts {
		pauses += count
	}
	runtime.ReadMemStats(&stats) // also flushes the partly used spans into the total
	return map[string]uint64{"pauses": pauses, "pause_ns": stats.PauseTotalNs,
		"bytes": stats.TotalAlloc, "cycles": uint64(stats.NumGC)}
}

// Allocates nothing after the flush, so the total stays as it is printed.
func flush() {
	var stats runtime.MemStats
	line := make([]byte, 0, 32)

	runtime.ReadMemStats(&stats)
	os.Stdout.Write(append(strconv.AppendUint(line, stats.TotalAlloc, 10), '\n'))
}

func obey(command string, count int) (answer interface{}) {
	switch command {
	case "totals":
		return totals()
	case "run":
		collecting(func() { answer = allocateSmall(count) })
	case "threads":
		collecting(func() {
			answer = map[string]int{"small": onOwnThread(allocateSmall, count),
				"large": onOwnThread(allocateLarge, 100)}
		})
	case "spawn":
		answer = exec.Command("true").Run() == nil
	case "time":
		start := time.Now()
		collecting(func() { allocateSmall(count) })
		answer = time.Since(start).Seconds()
	case "exit":
		os.Exit(count)
	}
	return answer
}

func main() {
	debug.SetGCPercent(-1)
	fmt.Println("ready")
	input := bufio.NewScanner(os.Stdin)
	input.Split(bufio.ScanWords)
	for input.Scan() {
		command := input.Text()
		input.Scan()
		count, _ := strconv.Atoi(input.Text())
		if command == "flush" {
			flush()
		} else {
			json.NewEncoder(os.Stdout).Encode(obey(command, count))
		}
	}
}
