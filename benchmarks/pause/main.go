// Prints the collector's longest pause, in milliseconds, while a tree of 1 GiB is alive.
package main

import (
	"fmt"
	"runtime"
	"slices"
)

// A node has 64 bytes.
type node struct {
	left, right *node
	payload     [6]int
}

func grow(depth int) *node {
	if depth == 0 {
		return nil
	}
	return &node{left: grow(depth - 1), right: grow(depth - 1)}
}

var garbage *node

func main() {
	tree := grow(24)
	for range 1 << 10 {
		garbage = grow(16)
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	fmt.Printf("%.1f\n", float64(slices.Max(stats.PauseNs[:]))/1e6)
	runtime.KeepAlive(tree)
}
