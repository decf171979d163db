// With this file the program loads a plugin, which brings a second, unused copy of the runtime.
package main

import (
	"os"
	"plugin"
)

func init() {
	if _, err := plugin.Open(os.Args[0] + ".so"); err != nil {
		panic(err)
	}
}
