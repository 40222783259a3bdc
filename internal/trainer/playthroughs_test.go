package trainer_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/storylog"
	"github.com/questlog/questlog/irl"
)

func TestPlaythroughsEndOnTheVersionThatWasPlayed(t *testing.T) {
	s := newStudio(t, "{schedule: 'off'}")
	old := s.story
	s.send(slices.Concat(s.scripted("a", 10), s.alike("unnamed", 1, "borrow-a-boat"))...)
	s.train(irl.Settings{Runs: 1})
	s.edit("borrow-a-boat: boat", "borrow-a-boat: inn")
	named := s.alike("named", 1, daring)
	for i := range named {
		named[i].Version = old.Version
	}
	s.send(slices.Concat(named, s.alike("later", 1, "borrow-a-boat"))...)

	records := must(storylog.Records(t.Context(), s.Store, "lighthouse", storylog.Selection{Limit: 100}))
	var got []string
	for _, p := range must(storylog.Open(t.Context(), s.Store, s.config.Stories, "lighthouse")).Playthroughs(records) {
		if !strings.HasPrefix(p.Player, "a-") {
			got = append(got, fmt.Sprint(p.Player, " ", p.Version == old.Version, " ", p.Place, " ", p.Ending, " ", p.Quit))
		}
	}
	if want := []string{"later1 false inn  true", "named1 true rescue rescue false", "unnamed1 true boat  true"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	// A report service may have no files.
	if endings := must(storylog.Open(t.Context(), s.Store, nil, "lighthouse")).Endings(); !slices.Contains(endings, "rescue") {
		t.Errorf("the endings are %v", endings)
	}
	if _, err := storylog.Open(t.Context(), s.Store, nil, "lightouse"); !errors.Is(err, storylog.ErrNoStory) {
		t.Errorf("an unknown story gives %v", err)
	}
}
