package experiment_test

import (
	"testing"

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
