package runtime

import "unsafe"

// Records are numbers of seven bits a byte, and texts after their lengths. The compiler fills it in.
var records []byte

// readNumber also gives the offset of the next.
func readNumber(at uint32) (number, next uint32) {
	for shift := uint32(0); ; shift += 7 {
		part := records[at]
		number |= uint32(part&0x7f) << (shift & 31)
		if at++; part < 0x80 {
			return number, at
		}
	}
}

func textRecord(at uint32) string {
	if at == 0 {
		return ""
	}
	length, start := readNumber(at)
	return unsafe.String(&records[start], length)
}
