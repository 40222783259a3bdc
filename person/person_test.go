package person_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/questlog/questlog/person"
)

// aliases reads "guest>account" pairs, in order of receipt.
func aliases(text string) (all []person.Alias) {
	for i, pair := range strings.Fields(text) {
		guest, account, _ := strings.Cut(pair, ">")
		all = append(all, person.Alias{Account: account, Guest: guest, Received: int64(i), Time: int64(-i)})
	}
	return all
}

func TestAliasesJoinGuestsAndNeverAccounts(t *testing.T) {
	for text, want := range map[string]string{
		"g>A h>A":     "map[g:A h:A]",
		"g>A g>B":     "map[g:A]",
		"g>A h>B A>B": "map[g:A h:B]",
		"g>A A>B":     "map[g:A]",
		"g>A h>g":     "map[g:A]",
		"g>A A>g":     "map[g:A]",
		"A>A":         "map[]",
	} {
		if got := fmt.Sprint(accountsOf(aliases(text))); got != want {
			t.Errorf("%s joins %s, not %s", text, got, want)
		}
	}
}

func TestAPersonHasAtMostTwentyIDs(t *testing.T) {
	var text string
	for i := range 25 {
		text += fmt.Sprintf("g%d>A g0>A ", i)
	}
	if got := accountsOf(aliases(text)); len(got) != 19 || got["g18"] != "A" {
		t.Errorf("got %v", got)
	}
}

func TestOrderAndCopiesOfAliasesDoNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ids := strings.Fields("a b c d e f")
		id := rapid.SampledFrom(ids)
		all := rapid.SliceOf(rapid.Custom(func(t *rapid.T) person.Alias {
			return person.Alias{Account: id.Draw(t, "account"), Guest: id.Draw(t, "guest"), Received: rapid.Int64Range(0, 5).Draw(t, "received")}
		})).Draw(t, "aliases")
		want := accountsOf(all)
		mixed := rapid.Permutation(slices.Concat(all, all)).Draw(t, "mixed")
		if got := accountsOf(mixed); !maps.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		for _, id := range ids {
			own, _ := person.IDs(id, func(id string) (ties person.Ties, _ error) {
				for _, a := range mixed {
					ties.Add(id, a)
				}
				return ties, nil
			})
			if account, joined := want[id]; (joined && own[0] != account) || (!joined && own[0] != id) || want[own[0]] != "" {
				t.Fatalf("%s is %v, but the accounts are %v", id, own, want)
			}
		}
	})
}

func TestContextTakesScalarsWithinItsLimits(t *testing.T) {
	var c person.Context
	if err := json.Unmarshal([]byte(`{"a":"x","b":1.5,"c":true,"d":null}`), &c); err != nil || c.Check() != nil {
		t.Fatal(err)
	}
	if data, _ := json.Marshal(c); string(data) != `{"a":"x","b":1.5,"c":true}` {
		t.Errorf("got %s", data)
	}
	for text, want := range map[string]string{
		`{"a":[1]}`: `"context.a" must be text`, `{"a":1e999}`: `"context.a" must be text`, `[]`: `"context" must be an object`,
		`{"a":"` + strings.Repeat("x", 257) + `"}`: "the limit is 256", `{"` + strings.Repeat("x", 65) + `":1}`: "1 to 64 bytes",
	} {
		err := json.Unmarshal([]byte(text), &c)
		if err == nil {
			err = c.Check()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", text, err, want)
		}
	}
}

// accountsOf returns the account of each guest that the aliases join to one.
func accountsOf(aliases []person.Alias) map[string]string {
	ties := map[string]person.Ties{}
	for _, a := range aliases {
		for _, id := range []string{a.Account, a.Guest} {
			t := ties[id]
			t.Add(id, a)
			ties[id] = t
		}
	}
	accounts := map[string]string{}
	for account, t := range ties {
		for _, claim := range t.Claims() {
			if ties[claim.Guest].Account() == account {
				accounts[claim.Guest] = account
			}
		}
	}
	return accounts
}
