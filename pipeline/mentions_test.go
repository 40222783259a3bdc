package pipeline

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"unicode/utf8"
)

func TestWhoseARejectIs(t *testing.T) {
	m := newMentions([]string{"77", "ann", `it's "x"\`, "é😀"})
	for text, want := range map[string]string{
		`{"player":77}`:                         "[77] false",
		`{"Player" : "ann"`:                     "[ann] false",
		`{'player': 'ann'}`:                     "[ann] false",
		`{"player":"it's \"x\"\\"}`:             `[it's "x"\] false`,
		`{"player":"\u00e9\ud83d\ude00"}`:       "[é😀] false",
		`{"player":{"id":"ann"}}`:               "[ann] false",
		`{"player":"","user":"ann"}`:            "[ann] false",
		"user=77&x=1":                           "[77] false",
		`[{"player":"bo"} {"player":"ann"}]`:    "[ann] true",
		`{"player":"ann lee"}`:                  "[] true",
		`{"player":"bo","level":77}`:            "[] true",
		"anna,joann,ann-2,guest_77,1.77,12:77,": "[] false",
	} {
		if owners, shared := m.owners(text); fmt.Sprint(owners, shared) != want {
			t.Errorf("%s: got %v %v, want %s", text, owners, shared, want)
		}
	}
}

func FuzzRejectIsFoundHoweverOftenItWasEncoded(f *testing.F) {
	f.Add("p1", `{"player":`, 0)
	f.Add(`a"\u0041<`, "\xff{", 2)
	f.Fuzz(func(t *testing.T, player, junk string, encodings int) {
		if player == "" || !utf8.ValidString(player) {
			t.Skip()
		}
		m := newMentions([]string{player})
		m.excerpt(junk)
		text, _ := json.Marshal(map[string]string{"player": player})
		for range uint(encodings) % (maxEncodings - 1) {
			text, _ = json.Marshal(string(text))
		}
		if owners, _ := m.owners(string(text)); !slices.Contains(owners, player) {
			t.Errorf("%q is not found in %s", player, text)
		}
	})
}
