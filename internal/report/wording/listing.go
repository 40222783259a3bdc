package wording

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/cli/plaintext"
	"github.com/questlog/questlog/internal/display"
)

// Listing is an experiment that can be reported.
type Listing struct {
	Experiment string `json:"experiment"`
	Defined    bool   `json:"defined"`
	// These are of the config in force, and empty for an experiment that no config has had. Notes say what else bears on who is served it.
	State   experiment.State `json:"state"`
	Traffic *float64         `json:"traffic"`
	Winner  string           `json:"winner"`
	Start   *time.Time       `json:"start"`
	End     *time.Time       `json:"end"`
	Notes   []string         `json:"notes,omitempty"`

	// The rest is of the stored report, if there is one. Players counts everyone assigned, staff and those who switched too.
	Players  uint64   `json:"players"`
	Days     int64    `json:"days"`
	Outcome  string   `json:"outcome"`
	Headline string   `json:"headline"`
	Summary  string   `json:"summary"`
	Harmed   []string `json:"harmed"`
	Alarms
	// Tone is the colour of the headline.
	Tone       display.Tone `json:"tone"`
	ComputedAt *time.Time   `json:"computed_at"`
	// Stale says that the facts or the config have changed since, and that a refresh is yet to take that in.
	Stale bool `json:"stale"`
}

// NewListing returns what a list says of a report, or of why there is none.
func NewListing(id string, r *Report, refusal error) Listing {
	if r == nil {
		return Listing{Experiment: id, Outcome: string(analysis.Withheld), Headline: refusal.Error(), Summary: refusal.Error(), Harmed: []string{}, Tone: display.Doubt}
	}
	v := r.Verdict
	return Listing{Experiment: id, Days: int64(r.Days), Outcome: string(v.Outcome), Headline: v.Headline, Summary: v.Summary, Harmed: v.Harmed, Alarms: r.alarms(), Tone: r.headlineTone()}
}

// Alarms are what is wrong with an experiment, by its report.
type Alarms struct {
	// WorseVariants are those that are shown to be worse than the control.
	WorseVariants []string `json:"worse_variants,omitempty"`
	// FailedChecks has what each failed health check says, by its name.
	FailedChecks map[string]string `json:"failed_checks,omitempty"`
}

func (r *Report) alarms() Alarms {
	a := Alarms{FailedChecks: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(r.Verdict.Variants)) {
		if r.Verdict.Variants[name].Outcome == abtest.Worse {
			a.WorseVariants = append(a.WorseVariants, name)
		}
	}
	for _, check := range r.Health {
		if check.Status == analysis.Failed {
			a.FailedChecks[check.Name] = check.Summary
		}
	}
	return a
}

// Listings is every experiment that has a definition or a player: the defined ones first, the latest at the top, and then the rest by size.
type Listings struct {
	Experiments []Listing `json:"experiments"`
}

// WriteJSON writes the listings as indented JSON.
func (l *Listings) WriteJSON(w io.Writer) error { return plaintext.WriteJSON(w, l) }

// WriteText writes the listings for a terminal.
func (l *Listings) WriteText(w io.Writer) error {
	return write(w, new(textPage), func(p page) {
		if len(l.Experiments) == 0 {
			p.paragraph("There is no experiment yet: define one in the config, or send assignment events.")
			return
		}
		t := display.NewTable("").With(display.Words, "Experiment", "State").With(display.Figures, "Traffic", "Players", "Days").With(display.Words, "Verdict")
		for _, e := range l.Experiments {
			verdict := display.Text(display.Shorten(e.Headline, 2*textWidth))
			t.Row(display.Text(e.Experiment), display.Text(cmp.Or(string(e.State), "not in a config")).Over(strings.Join(e.Notes, " ")),
				display.Figure(e.Traffic, display.ShortPercent), display.Whole(e.Players), display.Whole(e.Days), verdict)
		}
		renderTable(p, t)
	})
}
