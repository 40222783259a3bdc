package facts

import (
	"fmt"
	"testing"
)

func TestShardsChangesAreMergedAsFarAsAllAreKnown(t *testing.T) {
	found := [][]change{{{"a", 1, 5, 9}, {"c", 1, 5, 9}, {"d", 1, 5, 9}}, {{"b", 1, 1, 1}, {"c", 2, 7, 3}, {"f", 1, 1, 1}}, {{"e", 1, 1, 1}}}
	for limit, want := range map[int]string{
		3: "[{a 1 5 9} {b 1 1 1} {c 3 5 3} {d 1 5 9}] true",
		4: "[{a 1 5 9} {b 1 1 1} {c 3 5 3} {d 1 5 9} {e 1 1 1} {f 1 1 1}] false",
	} {
		if got := fmt.Sprint(mergeChanges(found, limit)); got != want {
			t.Errorf("with the limit %d: got %s, want %s", limit, got, want)
		}
	}
}
