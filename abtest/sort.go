package abtest

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// Sort puts values, of which none is NaN, in order. It takes them a byte at a time, and passes over the bytes that all
// have alike. Whole numbers differ in two or three, so a million players' take a tenth of the time of slices.Sort.
func Sort(values []float64) {
	if len(values) < 256 {
		slices.Sort(values)
		return
	}
	// key orders as the value does.
	key := func(v float64) uint64 {
		bits := math.Float64bits(v)
		return bits ^ (uint64(int64(bits)>>63) | 1<<63)
	}
	var differing uint64
	for _, v := range values {
		differing |= key(v) ^ key(values[0])
	}
	from, to := values, make([]float64, len(values))
	for shift := 0; shift < 64; shift += 8 {
		if uint8(differing>>shift) == 0 {
			continue
		}
		var places [256]int
		for _, v := range from {
			places[uint8(key(v)>>shift)]++
		}
		next := 0
		for i, n := range places {
			places[i], next = next, next+n
		}
		for _, v := range from {
			place := &places[uint8(key(v)>>shift)]
			to[*place] = v
			*place++
		}
		from, to = to, from
	}
	copy(values, from)
}

// Select returns the value that sorting would put at some place. It moves it there, with none larger before it and none smaller after.
func Select[T cmp.Ordered](values []T, place int) T {
	for low, high := 0, len(values)-1; low < high; {
		pivot, i, j := values[low+rand.IntN(high-low+1)], low, high //nolint:gosec // the result does not depend on it
		for i <= j {
			for values[i] < pivot {
				i++
			}
			for values[j] > pivot {
				j--
			}
			if i <= j {
				values[i], values[j] = values[j], values[i]
				i, j = i+1, j-1
			}
		}
		if j < place {
			low = i
		}
		if place < i {
			high = j
		}
	}
	return values[place]
}
