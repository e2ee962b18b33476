package runtime

import (
	"internal/chacha8rand"
	"unsafe"
)

// Each thread has one.
type randomState struct {
	cheap    uint64
	isSeeded bool
	strong   chacha8rand.State
}

func initRandom() {
	readRandom(unsafe.Pointer(&hashKeys), unsafe.Sizeof(hashKeys))
	for index := range hashKeys {
		hashKeys[index] |= 1
	}
}

// A key with nothing in it hashes to the map's seed.
//
//aloop:provides internal/runtime/maps.rand
func mapRandom() uint64 { return uint64(asHash(cheapRandom())) }

// cheapRandom is for the order of maps and of select.
func cheapRandom() uint64 {
	state := threadRandom()
	state.cheap += 0x9e3779b97f4a7c15
	return mix(state.cheap^hashKeys[0], state.cheap^hashKeys[1]^uint64(uintptr(unsafe.Pointer(state))))
}

func randn(n uint32) uint32 { return uint32(uint64(uint32(cheapRandom())) * uint64(n) >> 32) }

func rand() uint64 {
	regs().locks++
	state := threadRandom()
	if !state.isSeeded {
		var seed [32]byte
		readRandom(noescape(unsafe.Pointer(&seed)), unsafe.Sizeof(seed))
		state.strong.Init(seed)
		state.isSeeded = true
	}
	for {
		if word, ok := state.strong.Next(); ok {
			regs().locks--
			return word
		}
		state.strong.Refill()
	}
}

//go:linkname portableBlock internal/chacha8rand.block_generic
//go:noescape
func portableBlock(seed *[4]uint64, blocks *[32]uint64, counter uint32)

//aloop:provides internal/chacha8rand.block
func chachaBlock(seed *[4]uint64, blocks *[32]uint64, counter uint32) {
	portableBlock(seed, blocks, counter)
}
