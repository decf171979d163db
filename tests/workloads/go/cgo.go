// With this file the system's linker builds the program, and lays it out differently.
package main

// #include <stdlib.h>
import "C"

func init() {
	C.free(C.malloc(1))
}
