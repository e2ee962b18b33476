package runtime

import (
	"internal/abi"
	"internal/strconv"
	"unsafe"
)

// The built-in print and println write through these, and so does the runtime.
var printer struct {
	lock   mutex
	owner  *registers
	depth  int
	buffer [512]byte
	used   int
	// If it is not nil, the text goes here, as far as it fits.
	capture []byte
}

func printLock() {
	if printer.owner != regs() {
		lock(&printer.lock)
		printer.owner = regs()
	}
	printer.depth++
}

func printUnlock() {
	printFlush()
	if printer.depth--; printer.depth == 0 {
		printer.owner = nil
		unlock(&printer.lock)
	}
}

func printFlush() {
	if printer.used > 0 {
		writeError(printer.buffer[:printer.used])
		printer.used = 0
	}
}

//go:noinline
func printString(s string) {
	if room := printer.capture; room != nil {
		printer.capture = room[:len(room)+copy(room[len(room):cap(room)], s)]
		return
	}
	for s != "" {
		count := copy(printer.buffer[printer.used:], s)
		if printer.used, s = printer.used+count, s[count:]; s != "" {
			printFlush()
		}
	}
}

func printSpace()   { printString(" ") }
func printNewline() { printString("\n") }

func printBool(b bool) {
	if b {
		printString("true")
	} else {
		printString("false")
	}
}

// A crash may leave no room for a frame, so the digits are not in one.
var printDigits [20]byte

func printUint(n uint64) { printString(formatNumber(&printDigits, n, 10)) }

func printInt(n int64) {
	if n < 0 {
		printString("-")
		n = -n
	}
	printUint(uint64(n))
}

func printHex(n uintptr) {
	printString("0x")
	printString(formatNumber(&printDigits, uint64(n), 16))
}

var printNumber [64]byte

func printFloat64(x float64) {
	printString(asString(strconv.AppendFloat(printNumber[:0], x, 'g', -1, 64)))
}

func printFloat32(x float32) {
	printString(asString(strconv.AppendFloat(printNumber[:0], float64(x), 'g', -1, 32)))
}

func printComplex128(z complex128) {
	printString(asString(strconv.AppendComplex(printNumber[:0], z, 'g', -1, 128)))
}

func printComplex64(z complex64) {
	printString(asString(strconv.AppendComplex(printNumber[:0], complex128(z), 'g', -1, 64)))
}

func printSlice(data uintptr, len, cap int) { print("[", len, "/", cap, "]", unsafe.Pointer(data)) }

func printInterface(word, data uintptr) {
	print("(", unsafe.Pointer(word), ",", unsafe.Pointer(data), ")")
}

func printIndented(s string) {
	for at := indexByteString(s, '\n'); at >= 0; at = indexByteString(s, '\n') {
		print(s[:at+1], "\t")
		s = s[at+1:]
	}
	print(s)
}

func printPanicValue(value any) {
	t, p := efaceOf(&value).typ, efaceOf(&value).data
	if t == nil {
		print("nil")
		return
	}
	kind := t.Kind()
	if kind > abi.Complex128 && kind != abi.String {
		print("(", typeString(t), ") ", p)
		return
	}
	open, close := "", ""
	if typePackage(t) != "" {
		print(typeString(t))
		if open, close = "(", ")"; kind == abi.String {
			open, close = `("`, `")`
		} else if kind >= abi.Complex64 {
			open, close = "", ""
		}
	}
	print(open)
	var bits uint64
	unused := (64 - 8*t.Size_) & 63
	memmove(unsafe.Pointer(&bits), p, min(t.Size_, 8))
	switch {
	case kind == abi.String:
		printIndented(*(*string)(p))
	case kind == abi.Bool:
		print(bits != 0)
	case kind <= abi.Int64:
		print(int64(bits<<unused) >> unused)
	case kind <= abi.Uintptr:
		print(bits)
	default:
		printPanicFloat(kind, p)
	}
	print(close)
}

// The compiler leaves it out unless an interface may hold a float or a complex number.
func printPanicFloat(kind abi.Kind, p unsafe.Pointer) {
	switch kind {
	case abi.Float32:
		print(*(*float32)(p))
	case abi.Float64:
		print(*(*float64)(p))
	case abi.Complex64:
		print(*(*complex64)(p))
	default:
		print(*(*complex128)(p))
	}
}
