package pipeline

import (
	"crypto/sha256"
	"encoding/binary"
)

// Fingerprint is the first 8 bytes of a text's SHA-256. ClickHouse keeps the text of a
// delete, and may log any query, so an erasure tells it fingerprints and never an id.
func Fingerprint(text string) uint64 {
	sum := sha256.Sum256([]byte(text))
	return binary.LittleEndian.Uint64(sum[:])
}

// Fingerprints returns the fingerprint of each text.
func Fingerprints(texts []string) []uint64 {
	fingerprints := make([]uint64, len(texts))
	for i, text := range texts {
		fingerprints[i] = Fingerprint(text)
	}
	return fingerprints
}
