package abtest

import (
	"strconv"
	"unicode/utf16"
)

// Assign returns the index of the variant that a player belongs to. Weights are
// relative, and a variant that weighs nothing is never chosen; if none weighs
// anything, everyone gets the first.
//
// The answer is the one GrowthBook's SDKs give with hash version 2 and the
// experiment's id as the seed.
func Assign(experiment, player string, weights []float64) int {
	var total float64
	for _, w := range weights {
		total += max(w, 0)
	}
	point := Bucket(experiment, player)
	var upper float64
	last := 0
	for i, w := range weights {
		if w <= 0 {
			continue
		}
		upper += w / total
		if point < upper {
			return i
		}
		last = i
	}
	return last
}

// Bucket places a player in [0, 1), in steps of 0.0001 and independently for each experiment.
func Bucket(experiment, player string) float64 {
	inner := strconv.FormatUint(uint64(fnv1a(experiment+player)), 10)
	return float64(fnv1a(inner)%10000) / 10000
}

// fnv1a hashes UTF-16 units, as JavaScript does; hash/fnv takes only bytes.
func fnv1a(s string) uint32 {
	const offset, prime = 2166136261, 16777619
	hash := uint32(offset)
	for _, unit := range utf16.Encode([]rune(s)) {
		hash = (hash ^ uint32(unit)) * prime
	}
	return hash
}
