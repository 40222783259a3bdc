package bandit

import (
	"encoding/binary"
	"math"
)

// The pieces from which a window's records and a stored Player are made.

const (
	size48  = 6
	mask48  = 1<<48 - 1
	maxTime = 1<<47 - 1 // in milliseconds, some 4,400 years either side of 1970
)

func append48(b []byte, v uint64) []byte {
	return append(b, byte(v), byte(v>>8), byte(v>>16), byte(v>>24), byte(v>>32), byte(v>>40))
}

func appendCount(b []byte, n int) []byte { return binary.AppendUvarint(b, uint64(n)) }

func appendFloat(b []byte, f float64) []byte {
	return binary.LittleEndian.AppendUint64(b, math.Float64bits(f))
}

// appendName writes name's number in d or, failing that, a zero and its text.
func appendName[S ~string](b []byte, name S, d *dictionary) []byte {
	if n := d.number(string(name)); n != 0 {
		return binary.AppendUvarint(b, n)
	}
	return append(appendCount(append(b, 0), len(name)), name...)
}

// reader undoes the append functions. After a fault it returns zeros.
type reader struct {
	data   []byte
	at     int
	names  *dictionary
	broken bool
}

func (r *reader) more() bool { return r.at < len(r.data) }

func (r *reader) fail() { r.at, r.broken = len(r.data), true }

var zeros [8]byte

// fixed returns the next n bytes, for n up to 8.
func (r *reader) fixed(n int) []byte {
	if r.at+n > len(r.data) {
		r.fail()
		return zeros[:n]
	}
	r.at += n
	return r.data[r.at-n : r.at]
}

func (r *reader) byte() byte { return r.fixed(1)[0] }

func (r *reader) uint48() uint64 {
	b := r.fixed(size48)
	return uint64(binary.LittleEndian.Uint32(b)) | uint64(binary.LittleEndian.Uint16(b[4:]))<<32
}

func (r *reader) time() int64 { return int64(r.uint48()<<16) >> 16 }

func (r *reader) float() float64 { return math.Float64frombits(binary.LittleEndian.Uint64(r.fixed(8))) }

// amount reads a float that must lie from 0 to limit.
func (r *reader) amount(limit float64) float64 {
	if f := r.float(); f >= 0 && f <= limit {
		return f
	}
	r.fail()
	return 0
}

// count reads a number that may be at most limit.
func (r *reader) count(limit int) int {
	v, n := binary.Uvarint(r.data[r.at:])
	if n <= 0 || v > uint64(limit) {
		r.fail()
		return 0
	}
	r.at += n
	return int(v)
}

// blob reads a length and that many bytes, which it does not copy.
func (r *reader) blob() []byte {
	n := r.count(len(r.data))
	if r.at+n > len(r.data) {
		r.fail()
		return nil
	}
	r.at += n
	return r.data[r.at-n : r.at]
}

func (r *reader) name() string {
	n := r.count(dictionarySize - 1)
	switch {
	case n == 0:
		return string(r.blob())
	case r.names == nil:
		r.fail()
		return ""
	}
	return r.names.names[n]
}
