//go:build wasip1

// A library that lays JSON out, for index.html. In this folder:
//
//	aloop build . -o page.wasm --target wasm32-wasip1 --emit shared
//	python3 -m http.server --bind 127.0.0.1
package main

import (
	"bytes"
	"encoding/json"
	"unsafe"
)

// It is a variable of the package, so the collector keeps it while the page writes to it.
var input []byte

//go:wasmimport page show
func show(text string, isError bool)

//go:wasmexport reserve
func reserve(size uint32) *byte {
	input = make([]byte, size)
	return unsafe.SliceData(input)
}

//go:wasmexport indent
func indent() {
	var output bytes.Buffer
	if err := json.Indent(&output, input, "", "  "); err != nil {
		show(err.Error(), true)
	} else {
		show(output.String(), false)
	}
}

func main() {}
