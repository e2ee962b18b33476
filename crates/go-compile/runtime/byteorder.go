package runtime

import (
	"math/bits"
	"unsafe"
)

// The library reads and writes integers byte by byte. These do it at once; every target is little-endian.

//aloop:provides internal/byteorder.LEUint32 encoding/binary.littleEndian.Uint32
//aloop:inline
func getLE32(b []byte) uint32 {
	_ = b[3]
	return *(*uint32)(unsafe.Pointer(unsafe.SliceData(b)))
}

//aloop:provides internal/byteorder.LEPutUint32 encoding/binary.littleEndian.PutUint32
//aloop:inline
func putLE32(b []byte, v uint32) {
	_ = b[3]
	*(*uint32)(unsafe.Pointer(unsafe.SliceData(b))) = v
}

//aloop:provides internal/byteorder.LEUint64 encoding/binary.littleEndian.Uint64
//aloop:inline
func getLE64(b []byte) uint64 {
	_ = b[7]
	return *(*uint64)(unsafe.Pointer(unsafe.SliceData(b)))
}

//aloop:provides internal/byteorder.LEPutUint64 encoding/binary.littleEndian.PutUint64
//aloop:inline
func putLE64(b []byte, v uint64) {
	_ = b[7]
	*(*uint64)(unsafe.Pointer(unsafe.SliceData(b))) = v
}

//aloop:provides internal/byteorder.BEUint32 encoding/binary.bigEndian.Uint32
//aloop:inline
func getBE32(b []byte) uint32 {
	_ = b[3]
	return bits.ReverseBytes32(*(*uint32)(unsafe.Pointer(unsafe.SliceData(b))))
}

//aloop:provides internal/byteorder.BEPutUint32 encoding/binary.bigEndian.PutUint32
//aloop:inline
func putBE32(b []byte, v uint32) {
	_ = b[3]
	*(*uint32)(unsafe.Pointer(unsafe.SliceData(b))) = bits.ReverseBytes32(v)
}

//aloop:provides internal/byteorder.BEUint64 encoding/binary.bigEndian.Uint64
//aloop:inline
func getBE64(b []byte) uint64 {
	_ = b[7]
	return bits.ReverseBytes64(*(*uint64)(unsafe.Pointer(unsafe.SliceData(b))))
}

//aloop:provides internal/byteorder.BEPutUint64 encoding/binary.bigEndian.PutUint64
//aloop:inline
func putBE64(b []byte, v uint64) {
	_ = b[7]
	*(*uint64)(unsafe.Pointer(unsafe.SliceData(b))) = bits.ReverseBytes64(v)
}
