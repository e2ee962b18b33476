package runtime

import "unsafe"

// The kernel's function that reads a clock without a system call, or zero.
var clockCode uintptr

func readClock(clock uintptr) timespec {
	mp := getg().m
	if at := uintptr(unsafe.Pointer(&mp.time)); clockCode == 0 {
		systemCall(sysClockGettime, clock, at, 0, 0, 0, 0)
	} else {
		stubCallOnStack(clock, at, 0, clockCode, mp.clockStack)
	}
	return mp.time
}

func nanotime() int64 {
	const monotonic = 1
	now := readClock(monotonic)
	return now.seconds*1e9 + now.nanoseconds
}

func walltime() (int64, int32) {
	now := readClock(0)
	return now.seconds, int32(now.nanoseconds)
}

// findClock looks through the dynamic symbols of the library that the kernel has mapped, which is a whole ELF file.
func findClock(image unsafe.Pointer) {
	const sectionsAt, sectionCountAt, sectionBytes, symbolBytes, dynamicSymbols = 40, 60, 64, 24, 11
	sections := unsafe.Add(image, load64(image, sectionsAt))
	for index := range uintptr(uint16(load32(image, sectionCountAt))) {
		section := unsafe.Add(sections, index*sectionBytes)
		if load32(section, 4) != dynamicSymbols {
			continue
		}
		address, offset, size := load64(section, 16), load64(section, 24), load64(section, 32)
		names := unsafe.Add(image, load64(sections, uintptr(load32(section, 40))*sectionBytes+24))
		for at := offset; at < offset+size; at += symbolBytes {
			if cString((*byte)(unsafe.Add(names, load32(image, uintptr(at))))) == vdsoClockGettime {
				clockCode = uintptr(image) + uintptr(load64(image, uintptr(at)+8)-address+offset)
			}
		}
	}
}
