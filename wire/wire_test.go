package wire_test

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/questlog/questlog/wire"
)

// Stored data is made of these, so their bytes must never change. The varints are those of Protocol Buffers' encoding guide.
func TestTheBytesOfEachKindOfValue(t *testing.T) {
	var w wire.Writer
	w.Count(150)
	w.Int(-2)
	w.Name("ab")
	w.Name("ab")
	w.Bool(true)
	w.Uint32(1)
	w.Number(0.5) // 5 with one decimal is 5×8 + 1, which zigzag doubles
	if want := "\x96\x01" + "\x03" + "\x00\x02ab" + "\x01" + "\x01" + "\x01\x00\x00\x00" + "\x52"; string(w.Data) != want {
		t.Errorf("got %q, want %q", w.Data, want)
	}
	for cut := range len(w.Data) + 1 {
		r := wire.NewReader(string(w.Data[:cut]))
		same := r.Count(200) == 150 && r.Int() == -2 && r.Name() == "ab" && r.Name() == "ab" && r.Bool() && r.Uint32() == 1 && r.Number() == 0.5
		if whole := cut == len(w.Data); same != whole || (r.Close() == nil) != whole {
			t.Errorf("of %d bytes, %d read as the same: %v, with %v", len(w.Data), cut, same, r.Close())
		}
	}
}

func TestNumbersComeBackExactly(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	numbers := []float64{0, 0.1 + 0.2, 1 << 53, -1e300, math.Inf(1), math.SmallestNonzeroFloat64}
	for range 10_000 {
		numbers = append(numbers, float64(rng.Int64N(1<<rng.IntN(62)+1)-50)/math.Pow10(rng.IntN(9)), rng.NormFloat64())
	}
	for _, want := range numbers {
		var w wire.Writer
		w.Number(want)
		r := wire.NewReader(string(w.Data))
		if got := r.Number(); got != want || r.Close() != nil {
			t.Fatalf("%v came back as %v: %v", want, got, r.Close())
		}
	}
}

func FuzzRunningSumsAreThoseOfTheStandardVarints(f *testing.F) {
	f.Add([]byte{1, 0x96, 0x01, 0})
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f, 1, 0x80})
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1, 1, 1})
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want [3]int64
		r := wire.NewReader(string(data))
		r.RunningSums(got[:], 7)
		sum := int64(7)
		for i := range want {
			n, size := binary.Uvarint(data)
			if size <= 0 || size > 9 { // a count has at most 63 bits
				if !r.Failed() {
					t.Errorf("count %d is damaged, and was read", i)
				}
				return
			}
			sum += int64(n)
			want[i], data = sum, data[size:]
		}
		if got != want || r.Failed() || r.Rest() != string(data) {
			t.Errorf("got %v with %q left, want %v with %q", got, r.Rest(), want, data)
		}
	})
}
