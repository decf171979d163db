// Imports nothing, so the linker keeps as little of the runtime as it can.
package main

var kept []byte

func main() {
	for i := 0; i < 200000; i++ {
		kept = make([]byte, 1000)
	}
}
