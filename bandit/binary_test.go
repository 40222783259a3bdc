package bandit

import (
	"bytes"
	"encoding/hex"
	"math"
	"strings"
	"testing"
)

// If this fails the stored form has changed, and formatVersion must rise.
func TestStoredFormIsPinned(t *testing.T) {
	s := newScript()
	s.board("A", "kill-1").Director = Random
	s.accept("A", "kill-1")
	const want = "010500894a7fb979379ee8535c18a30184b695d0409d0200066b696c6c2d3100046b696c6c000672616e646f6d00000000000000000a94fe72f36e3cd0575c18a30184b695d0409d00066b696c6c2d31"
	if got := hex.EncodeToString(stored(s.player())); got != want {
		t.Errorf("got %s", got)
	}
}

func TestDamagedStateIsRefusedAndChangesNothing(t *testing.T) {
	p := newScript().rounds(100, "kill").player()
	data := stored(p)
	for name, damaged := range map[string][]byte{"empty": nil, "cut in the totals": data[:40], "cut in a record": data[:len(data)-1]} {
		if err := p.UnmarshalBinary(damaged); err == nil || !bytes.Equal(stored(p), data) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if err := p.UnmarshalBinary(append([]byte{9}, data[1:]...)); err == nil || !strings.Contains(err.Error(), "format 9") {
		t.Errorf("another version: %v", err)
	}
}

func TestFingerprintFollowsOnlyWhatTheFoldReads(t *testing.T) {
	usual := Rules{}.Fingerprint()
	if (Rules{Size: 5, MaxActive: DefaultMaxActive, MaxPerType: 1, Alpha: 0.1}).Fingerprint() != usual {
		t.Error("settings for choosing change the fingerprint")
	}
	if (Rules{MaxActive: 4}).Fingerprint() == usual {
		t.Error("max_active does not change the fingerprint")
	}
}

func FuzzUnmarshalPlayer(f *testing.F) {
	f.Add(stored(new(Player)))
	f.Add(stored(fold(chaos(12, newRand(1)))))
	f.Add(stored(fold(chaos(260, newRand(2)))))
	var directors []Director
	for _, name := range Names() {
		directors = append(directors, mustDirector(f, name, Rules{}, questsOf(map[QuestType]int{"t0": 600, "t1": 600})))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var p, again Player
		if p.UnmarshalBinary(data) != nil {
			return
		}
		if err := again.UnmarshalBinary(stored(&p)); err != nil || again.Boards() != p.Boards() {
			t.Fatalf("does not load again: %v", err)
		}
		var pop Population
		pop.Add(&p)
		p.Beliefs(&pop)
		for _, d := range directors {
			if board := mustPropose(t, d, &p, &pop, Request{}, newRand(1)); board.Propensity <= 0 || math.IsNaN(board.Propensity) {
				t.Fatalf("%s gives propensity %v", d.Name(), board.Propensity)
			}
		}
		for _, e := range chaos(settleSize, newRand(3)) {
			p.Apply(Rules{}, e)
		}
	})
}
