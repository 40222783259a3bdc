package experiment_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/questlog/questlog/experiment"
)

// A learner that has just loaded its config dates an assignment exactly, and another from the start of the second.
func TestTheFirstAssignmentOfASecondIsTheFirstReceived(t *testing.T) {
	at := today.UnixMilli()
	guest := experiment.Assignment{Experiment: "e", Variant: "guest's", Time: at + 500, Received: at + 501}
	account := experiment.Assignment{Experiment: "e", Variant: "account's", Time: at, Received: at + 600}
	for _, h := range []experiment.History{experiment.History{}.With(guest).With(account), experiment.History{}.With(account).With(guest)} {
		if first := h.First("e", today); *first != guest {
			t.Errorf("the first of %v is %v", h, first)
		}
	}
}

func TestWhatWasServedStandsAgainstAnyLaterEvent(t *testing.T) {
	const yesterday, now = 1_000_000, 90_000_000
	served := experiment.Assignment{Experiment: "e", Variant: "a", Time: now, Received: now, Source: experiment.Served}
	h := experiment.History{served}
	for i := range int64(40) {
		h = h.With(experiment.Assignment{Experiment: "e", Variant: "b", Time: yesterday + 1000*i, Received: now + 1, Source: experiment.Source(i % 2 * 2)})
	}
	if got := h.First("e", time.Time{}); *got != served {
		t.Errorf("%+v stands", got)
	}
	earlier := experiment.Assignment{Experiment: "e", Variant: "c", Time: yesterday, Received: yesterday}
	if got := h.With(earlier).First("e", time.Time{}); *got != earlier {
		t.Errorf("%+v stands, and not a guest's earlier one", got)
	}
}

func TestAClaimGetsOnlyAVariantThatIsOpen(t *testing.T) {
	closed := func(d *experiment.Definition) { d.Variants[1].Weight = 0 }
	claim := experiment.History{{Experiment: "e", Variant: "b", Time: 5, Received: 5, Source: experiment.Claimed}}
	for i := range 50 {
		for want, d := range map[string]experiment.Definition{"b split": define("e"), "a split": define("e", closed), "a traffic": define("e", traffic(0))} {
			set, p := newSet(t, 0, d), &player{id: fmt.Sprint(i), history: slices.Clone(claim)}
			if got := p.ask(set, experiment.OnRequest).Decisions[0]; fmt.Sprint(got.Variant.Name, " ", got.Reason) != want {
				t.Fatalf("got %s for %s, want %s", got.Variant.Name, got.Reason, want)
			}
			if open := set.Open("e", "b", p.id, nil, today); open != (want == "b split") {
				t.Fatalf("open is %v where the claim gets %s", open, want)
			}
			// Once it has been served it stays, and still counts from when the game showed it.
			if got := p.ask(newSet(t, 0, define("e", closed)), experiment.OnRequest).Decisions[0]; want == "b split" && (got.Variant.Name != "b" || p.history.First("e", time.Time{}).Time != 5) {
				t.Fatalf("after it closed: %+v", p.history)
			}
		}
	}
}

func TestAfterALoginAPersonIsInOneExperimentOfALayer(t *testing.T) {
	set := newSet(t, 0, define("x", layer), define("y", layer))
	for _, order := range [][2]string{{"x", "y"}, {"y", "x"}} {
		p := &player{id: "p"}
		for i, id := range order {
			p.history = p.history.With(experiment.Assignment{Experiment: id, Variant: "b", Time: int64(i), Received: int64(i), Source: experiment.Served})
		}
		for _, d := range p.ask(set, experiment.OnRequest).Decisions {
			if first := d.Experiment.ID == order[0]; d.Enrolled() != first || !first && d.Reason != experiment.InLayer {
				t.Errorf("having joined %v, they get %s in %s", order, d.Reason, d.Experiment.ID)
			}
		}
	}
}
