package privacy

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/questlog/questlog/person"
)

func TestARejectIsCutByOwner(t *testing.T) {
	for text, want := range map[string]string{
		`{"player":77}`:                                "77",
		`{"Player" : "ann"`:                            "ann",
		`{'player': 'ann'}`:                            "ann",
		`{"player":"it's \"x\"\\"}`:                    `it's "x"\`,
		`{"player":"\u00e9\ud83d\ude00"}`:              "é😀",
		`{"player":{"id":"ann"}}`:                      "ann",
		`{"player":"","user":"ann"}`:                   "ann",
		`{"player":null,"userId":"ann"}`:               "ann",
		`{"player":"undefined","user_id":"ann"}`:       "ann",
		`{"user":"bo","to":{"player":"ann"},"m":1}`:    `bo={"user":"bo","to": ann={"player":"ann"} bo=,"m":1}`,
		`{"player":"ann"{"m":1,"player":"bo"}`:         `ann={"player":"ann" bo={"m":1,"player":"bo"}`,
		`{"player":"bo","user":"ann"}`:                 "bo",
		"user=77&x=1":                                  "77",
		`{"player":"ann lee"}`:                         "ann lee",
		`{"player":"bo","level":77}`:                   "bo",
		`{"id":7,"email":"x@example.com"}`:             "",
		`{"other_player":"ann"}`:                       "",
		`{"text":":}","player":"ann"} junk`:            "ann",
		`{"note":1,"event":{"player":"ann"}}`:          "ann",
		`{"player":"ann","a":{"b":1},"c":[{"d":2},`:    "ann",
		`[{"player":"ann","n":1} {"player":"ann"}`:     "ann",
		`[{"player":"bo"} {"player":"ann"}]`:           `bo={"player":"bo"} ann={"player":"ann"}`,
		`{"e":[{"player":"bo"},{"player":"ann"}]}`:     `={"e":[ bo={"player":"bo"} ann={"player":"ann"}`,
		`[{"email":"x"} {"player":"ann"}]`:             `={"email":"x"} ann= {"player":"ann"}]`,
		`{"player":"bo","x":1,{"player":"ann"}`:        `bo={"player":"bo","x":1, ann={"player":"ann"}`,
		`{"player":"bo","x":1 "player":"ann"}`:         `bo={"player":"bo","x":1  ann="player":"ann"}`,
		`"[{\"player\":\"bo\"},{\"player\":\"ann\"}]"`: `bo={"player":"bo"} ann={"player":"ann"}`,
	} {
		pieces := cut(text)
		got := pieces[0].owner
		if len(pieces) > 1 {
			var all []string
			for _, p := range pieces {
				all = append(all, p.owner+"="+p.text)
			}
			got = strings.Join(all, " ")
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestWhatAMentionShows(t *testing.T) {
	f := newFinder([]string{"7", "ann", "5f1c9a2e77", "76561190000000003"})
	for text, want := range map[string][]person.Ruling{
		`{"id":7,"level":"7","hits":[7]}`:     {person.NotTheirs, person.NotTheirs, person.NotTheirs},
		"stuck on level 7 again":              {person.NotTheirs},
		"2027-01-01,bo,7":                     {person.Unsettled},
		`2027-01-01;"ann";x`:                  {person.Theirs},
		"thanks, dear ann and all":            {person.Unsettled},
		`{"friend":"5f1c9a2e77"}`:             {person.Unsettled},
		"crash of 5f1c9a2e77 at noon":         {person.Theirs},
		"76561190000000003 won":               {person.Theirs},
		"anna,joann,ann-2,guest_7,1.7,12:7,,": nil,
	} {
		var got []person.Ruling
		for _, m := range f.mentions(text) {
			got = append(got, m.ruling())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}

func FuzzRejectIsFoundHoweverOftenItWasEncoded(f *testing.F) {
	f.Add("p1", `{"player":`, 0)
	f.Add(`a"\u0041<`, "\xff{", 2)
	f.Add("7", `}{"player":1 {{"player":2}"player":3}}{`, 1)
	f.Fuzz(func(t *testing.T, player, junk string, encodings int) {
		if player == "" || !utf8.ValidString(player) {
			t.Skip()
		}
		cut(junk)
		newFinder([]string{player}).mentions(junk)
		text, _ := json.Marshal(map[string]string{"player": player})
		for range uint(encodings) % (maxEncodings - 1) {
			text, _ = json.Marshal(string(text))
		}
		if pieces := cut(string(text)); len(pieces) != 1 || pieces[0].owner != player && !strings.Contains(strings.ToLower(player), "player") {
			t.Errorf("%q is not found in %s: %q", player, text, pieces)
		}
	})
}
