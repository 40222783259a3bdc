package analysis

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/questlog/questlog/abtest"
)

var (
	errNoValues        = errors.New("no player has a value")
	errOnePlayer       = errors.New("a variant has one player with a value")
	errNoPairs         = errors.New("no player has a value under both variants")
	errNoShiftCI       = errors.New("too few players have a value for an interval around the shift")
	errNoSharedWeights = errors.New("no players of a variant and of the control were assigned under the same weights")
	errOneOrder        = errors.New("an always-valid interval needs two players in each order of play, and differences that vary")
)

// gaps gathers the reasons that figures do not exist, to give each reason once.
type gaps struct {
	within   string
	reasons  []error
	subjects map[error][]string
}

// present reports whether err is nil, and otherwise notes it as a reason for the subject's missing figures.
func (g *gaps) present(subject string, err error) bool {
	if err == nil {
		return true
	}
	if errors.Is(err, abtest.ErrTooFew) {
		err = errOnePlayer
	}
	if g.subjects == nil {
		g.subjects = map[error][]string{}
	}
	if g.subjects[err] == nil {
		g.reasons = append(g.reasons, err)
	}
	if !slices.Contains(g.subjects[err], subject) {
		g.subjects[err] = append(g.subjects[err], subject)
	}
	return false
}

// add takes in the reasons that others have gathered.
func (g *gaps) add(others *gaps) {
	for _, reason := range others.reasons {
		for _, subject := range others.subjects[reason] {
			g.present(subject, reason)
		}
	}
}

func (g *gaps) sentences() []string {
	var sentences []string
	for _, reason := range g.reasons {
		subjects := g.subjects[reason]
		if !errors.Is(reason, errNoValues) {
			subjects = slices.DeleteFunc(subjects, func(s string) bool { return slices.Contains(g.subjects[errNoValues], s) })
		}
		if len(subjects) > 0 {
			sentences = append(sentences, fmt.Sprintf("Figures are missing for %s%s: %v.", strings.Join(subjects, ", "), g.within, reason))
		}
	}
	return sentences
}
