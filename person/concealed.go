package person

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

const concealedPrefix = "forgotten:"

// Concealed is how a config lists the id of someone who has been forgotten. It still stands for that id, so a
// tester who is erased and plays again is still a tester.
func Concealed(id string) string {
	return fmt.Sprintf("%s%.8x", concealedPrefix, sha256.Sum256([]byte(id)))
}

// IsConcealed reports whether a config's id is one that Concealed gave.
func IsConcealed(listed string) bool { return strings.HasPrefix(listed, concealedPrefix) }

// WithConcealed returns some ids, and after them the concealed form of each.
func WithConcealed(ids []string) []string {
	all := append(make([]string, 0, 2*len(ids)), ids...)
	for _, id := range ids {
		all = append(all, Concealed(id))
	}
	return all
}
