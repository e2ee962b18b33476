package runtime

import "unsafe"

// A smallBuffer is on the caller's stack. It is nil where the result outlives that.
type smallBuffer [32]byte

const runeError = 0xfffd

func roomFor(buffer *smallBuffer, n int) unsafe.Pointer {
	if buffer != nil && n <= len(buffer) {
		return unsafe.Pointer(buffer)
	}
	return mallocgc(uintptr(n), nil, false)
}

func copyString(to unsafe.Pointer, s string) {
	memmove(to, unsafe.Pointer(unsafe.StringData(s)), uintptr(len(s)))
}

func concatTwo(buffer *smallBuffer, a, b string) string {
	if a == "" {
		return b
	} else if b == "" {
		return a
	}
	p := roomFor(buffer, len(a)+len(b))
	copyString(p, a)
	copyString(unsafe.Add(p, len(a)), b)
	return unsafe.String((*byte)(p), len(a)+len(b))
}

func concatMany(buffer *smallBuffer, parts []string) string {
	n := 0
	for _, part := range parts {
		n += len(part)
	}
	p, at := roomFor(buffer, n), 0
	for _, part := range parts {
		copyString(unsafe.Add(p, at), part)
		at += len(part)
	}
	return unsafe.String((*byte)(p), n)
}

func bytesToString(buffer *smallBuffer, b []byte) string {
	switch len(b) {
	case 0:
		return ""
	case 1:
		return unsafe.String((*byte)(unsafe.Pointer(&smallIntegers[b[0]])), 1)
	}
	p := roomFor(buffer, len(b))
	copyString(p, asString(b))
	return unsafe.String((*byte)(p), len(b))
}

func stringToBytes(buffer *smallBuffer, s string) (b []byte) {
	if buffer != nil && len(s) <= len(buffer) {
		*buffer = smallBuffer{}
		b = buffer[:len(s)]
	} else if b = makeNoZero(len(s)); cap(b) > 4096 {
		clear(b[len(b):cap(b)])
	}
	copy(b, s)
	return b
}

func stringToRunes(_ *smallBuffer, s string) []rune {
	n := 0
	for range s {
		n++
	}
	runes := make([]rune, 0, n)
	for _, r := range s {
		runes = append(runes, r)
	}
	return runes
}

func runesToString(buffer *smallBuffer, runes []rune) string {
	var scratch [4]byte
	n := 0
	for _, r := range runes {
		n += encodeRune(scratch[:], r)
	}
	// Another goroutine may change the runes meanwhile.
	b, at := unsafe.Slice((*byte)(roomFor(buffer, n+3)), n+3), 0
	for _, r := range runes {
		if at < n {
			at += encodeRune(b[at:], r)
		}
	}
	return asString(b[:at])
}

func runeToString(buffer *smallBuffer, value int64) string {
	if int64(rune(value)) != value {
		value = runeError
	}
	b := unsafe.Slice((*byte)(roomFor(buffer, 4)), 4)
	return asString(b[:encodeRune(b, rune(value))])
}

func encodeRune(b []byte, r rune) int {
	if uint32(r) < 0x80 {
		b[0] = byte(r)
		return 1
	} else if uint32(r) > 0x10ffff || r&^0x7ff == 0xd800 {
		r = runeError
	}
	n := 2
	if r >= 0x10000 {
		n = 4
	} else if r >= 0x800 {
		n = 3
	}
	for at := n - 1; at > 0; at-- {
		b[at] = 0x80 | byte(r)&0x3f
		r >>= 6
	}
	b[0] = byte(uint(0xff00)>>n) | byte(r)
	return n
}

// decodeRune takes a rune that is not ASCII, and also gives the index after it.
//
//go:noescape
func decodeRune(s string, at int) (rune, int) {
	lead := s[at]
	n, least := 2, rune(0x80)
	if lead >= 0xf0 {
		n, least = 4, 0x10000
	} else if lead >= 0xe0 {
		n, least = 3, 0x800
	}
	if lead < 0xc0 || lead > 0xf7 || at+n > len(s) {
		return runeError, at + 1
	}
	r := rune(lead & (0x7f >> n))
	for next := at + 1; next < at+n; next++ {
		if s[next]&0xc0 != 0x80 {
			return runeError, at + 1
		}
		r = r<<6 | rune(s[next]&0x3f)
	}
	if r < least || r > 0x10ffff || r&^0x7ff == 0xd800 {
		return runeError, at + 1
	}
	return r, at + n
}

func hasPrefix(s, prefix string) bool { return len(s) >= len(prefix) && s[:len(prefix)] == prefix }

func leadingNumber(s string) (n int, rest string) {
	for ; s != "" && s[0]-'0' < 10; s = s[1:] {
		n = 10*n + int(s[0]-'0')
	}
	return n, s
}

// formatNumber writes at the end of the buffer.
func formatNumber(buffer *[20]byte, n, base uint64) string {
	for at := len(buffer) - 1; ; at-- {
		buffer[at] = "0123456789abcdef"[n%base]
		if n /= base; n == 0 {
			return asString(buffer[at:])
		}
	}
}

func itoa(n int64, isSigned bool) string {
	if buffer := new([20]byte); isSigned && n < 0 {
		return "-" + formatNumber(buffer, uint64(-n), 10)
	} else {
		return formatNumber(buffer, uint64(n), 10)
	}
}
