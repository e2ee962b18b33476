// Package runtime is what aloop puts in place of Go's own: memory, goroutines, panics and reflection.
//
// Its code has no checks for nil, bounds or division, and is never preempted: it stops only where it allocates, parks
// or calls other code. These directives are its own:
//
//	//aloop:provides NAME...   the function stands for others, with or without a body
//	//aloop:after NAME         it runs after each call of another, with its parameters and then its results
//	//aloop:inline             it is checked like any Go, and may become part of code that is preempted
package runtime

import (
	"internal/goarch"
	"unsafe"
)

const (
	wordBytes = goarch.PtrSize
	isWasm    = goarch.IsWasm == 1
)

// The compiler supplies these.

func regs() *registers
func noescape(p unsafe.Pointer) unsafe.Pointer
func callCode(code uintptr, first, second unsafe.Pointer)
func initializePackages()
func callMain()
func abs(x float64) float64
func copysign(x, sign float64) float64

// moveTwo and moveFour load 16 bytes at each offset, and then store them all.
func moveTwo(to, from unsafe.Pointer, a, b uintptr)
func moveFour(to, from unsafe.Pointer, a, b, c, d uintptr)
func clearVector(p unsafe.Pointer)

// matchByte and matchBytes give a bit for each of 16 bytes that is equal.
func matchByte(p unsafe.Pointer, c byte) uint32
func matchBytes(p, q unsafe.Pointer) uint32

// KeepAlive keeps its argument reachable up to the call.
func KeepAlive(x any)

// registers is what compiled code knows of the running goroutine.
type registers struct {
	// The stack pointer must stay above these. The first is raised to ask for preemption.
	limit, runtimeLimit uintptr
	closure             unsafe.Pointer
	frame               uintptr
	defers              *_defer
	// The code that a panic is about to call, which may recover.
	target   uintptr
	cache    *cache
	stackTop uintptr
	sink     uintptr
	// While it is not zero, the goroutine is not preempted and starts no collection.
	locks int
}

type eface struct {
	typ  *_type
	data unsafe.Pointer
}

type slice struct {
	data     unsafe.Pointer
	len, cap int
}

func efaceOf(x *any) *eface { return (*eface)(unsafe.Pointer(x)) }

func wordAt(address uintptr) *uintptr { return (*uintptr)(unsafe.Pointer(address)) }

func codeOf(fn func()) uintptr { return **(**uintptr)(unsafe.Pointer(&fn)) }

func alignUp(n, to uintptr) uintptr { return (n + to - 1) &^ (to - 1) }
