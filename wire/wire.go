// Package wire holds the pieces from which stored state is made: varints, floats,
// and names that are spelled out only the first time that they occur. It also writes JSON where encoding/json is too slow.
package wire

import (
	"encoding/binary"
	"errors"
	"math"
)

// ErrDamaged is returned for bytes that a Writer did not write.
var ErrDamaged = errors.New("the stored bytes are damaged")

// Writer appends values to Data. Its zero value is ready for use.
type Writer struct {
	Data []byte
	// Plain spells every name out, which is quicker for a short value. Its Reader must be Plain too.
	Plain bool
	names map[string]uint64
}

// Count writes a number that is not negative.
func (w *Writer) Count(n int) { w.Data = binary.AppendUvarint(w.Data, uint64(n)) }

// Int writes a number in as few bytes as its size needs.
func (w *Writer) Int(n int64) { w.Data = binary.AppendVarint(w.Data, n) }

// Uint32 writes four bytes.
func (w *Writer) Uint32(n uint32) { w.Data = binary.LittleEndian.AppendUint32(w.Data, n) }

// Uint64 writes eight bytes.
func (w *Writer) Uint64(n uint64) { w.Data = binary.LittleEndian.AppendUint64(w.Data, n) }

// Float writes f exactly.
func (w *Writer) Float(f float64) { w.Uint64(math.Float64bits(f)) }

// Bool writes one byte.
func (w *Writer) Bool(b bool) {
	if b {
		w.Count(1)
	} else {
		w.Count(0)
	}
}

// Text writes a string that is unlikely to occur again.
func (w *Writer) Text(s string) {
	w.Count(len(s))
	w.Data = append(w.Data, s...)
}

// Bytes writes what Reader.Text reads.
func (w *Writer) Bytes(b []byte) {
	w.Count(len(b))
	w.Data = append(w.Data, b...)
}

// Name writes a string, or its number if it has been written before.
func (w *Writer) Name(s string) {
	if w.Plain {
		w.Text(s)
		return
	}
	n := w.names[s]
	w.Data = binary.AppendUvarint(w.Data, n)
	if n != 0 {
		return
	}
	w.Text(s)
	if w.names == nil {
		w.names = map[string]uint64{}
	}
	w.names[s] = uint64(len(w.names) + 1)
}

// Reader reads what a Writer wrote. After a fault it returns zeros, and Close reports it.
type Reader struct {
	Plain bool
	// data is a string so that the strings read from it share its memory.
	data string
	// at is the place of the next byte.
	at      int
	names   []string
	damaged bool
}

// NewReader reads data.
func NewReader(data string) *Reader { return &Reader{data: data} }

// Fail marks the data as damaged.
func (r *Reader) Fail() { r.at, r.damaged = len(r.data), true }

// Failed reports whether there has been a fault.
func (r *Reader) Failed() bool { return r.damaged }

// Rest returns what has not been read.
func (r *Reader) Rest() string { return r.data[r.at:] }

// Close returns ErrDamaged if there was a fault, or if bytes are left over.
func (r *Reader) Close() error {
	if r.damaged || r.at < len(r.data) {
		return ErrDamaged
	}
	return nil
}

func (r *Reader) take(n int) string {
	if n > len(r.data)-r.at {
		r.Fail()
		return ""
	}
	r.at += n
	return r.data[r.at-n : r.at]
}

// uvarint is binary.Uvarint, without a copy of the bytes and small enough to be inlined.
func (r *Reader) uvarint() (n uint64) {
	for shift := uint(0); r.at < len(r.data) && shift < 64; shift += 7 {
		b := r.data[r.at]
		r.at++
		if n |= uint64(b&0x7f) << shift; b < 0x80 {
			return n
		}
	}
	r.Fail()
	return 0
}

// Count reads a number that may be at most limit.
func (r *Reader) Count(limit int) int {
	n := r.uvarint()
	if n > uint64(limit) {
		r.Fail()
		return 0
	}
	return int(n)
}

// RunningSums fills a slice with a start plus the counts so far. It is quicker than to read each by itself.
func (r *Reader) RunningSums(sums []int64, sum int64) {
	at := r.at
	for i := range sums {
		for shift, more := uint(0), true; more; shift += 7 {
			if at >= len(r.data) || shift > 56 {
				r.Fail()
				return
			}
			sum += int64(r.data[at]&0x7f) << shift
			more, at = r.data[at] >= 0x80, at+1
		}
		sums[i] = sum
	}
	r.at = at
}

// Len reads the length of a list whose items take at least a byte each.
func (r *Reader) Len() int { return r.Count(len(r.data) - r.at) }

// Int reads a signed number.
func (r *Reader) Int() int64 {
	n := r.uvarint()
	return int64(n>>1) ^ -int64(n&1)
}

// Uint32 reads four bytes.
func (r *Reader) Uint32() uint32 {
	if b := r.take(4); len(b) == 4 {
		return binary.LittleEndian.Uint32([]byte(b))
	}
	return 0
}

// Uint64 reads eight bytes.
func (r *Reader) Uint64() uint64 {
	if b := r.take(8); len(b) == 8 {
		return binary.LittleEndian.Uint64([]byte(b))
	}
	return 0
}

// Float reads a finite number.
func (r *Reader) Float() float64 {
	f := math.Float64frombits(r.Uint64())
	if math.IsNaN(f) || math.IsInf(f, 0) {
		r.Fail()
		return 0
	}
	return f
}

// Bool reads one byte.
func (r *Reader) Bool() bool { return r.Count(1) == 1 }

// Text reads what Writer.Text wrote.
func (r *Reader) Text() string { return r.take(r.Len()) }

// Name reads what Writer.Name wrote.
func (r *Reader) Name() string {
	if r.Plain {
		return r.Text()
	}
	if n := r.Count(len(r.names)); n != 0 {
		return r.names[n-1]
	}
	name := r.Text()
	r.names = append(r.names, name)
	return name
}
