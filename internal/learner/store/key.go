package store

import "crypto/sha256"

// Ranges is how many parts a partition's players are cut into, by their keys. A snapshot replaces one at a time.
const Ranges = 64

// Key stands for an id. It is a hash, since Pebble keeps keys in files that it does not rewrite.
type Key [16]byte

// KeyOf returns the key of an id.
func KeyOf(id string) Key {
	sum := sha256.Sum256([]byte(id))
	return Key(sum[:len(Key{})])
}

// Range returns the one that the key is in.
func (k Key) Range() int { return int(k[0]) * Ranges / 256 }

// A player has an entry for each part of their state. Within a range the identities come together, so that few blocks hold them all.
const identityPart, questsPart = 'i', 'q'

func (k Key) of(part byte) []byte { return append([]byte{byte(k.Range()), part}, k[:]...) }

// The partition's own entries follow all the ranges.
var progressKey, censusKey, lastSnapshotKey = []byte{Ranges, 'p'}, []byte{Ranges, 'c'}, []byte{Ranges, 'n'}
