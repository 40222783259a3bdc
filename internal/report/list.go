package report

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/config"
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

// newListing returns what a list says of a report, or of why there is none.
func newListing(id string, r *Report, refusal error) Listing {
	if r == nil {
		return Listing{Experiment: id, Outcome: string(analysis.Withheld), Headline: refusal.Error(), Summary: refusal.Error(), Harmed: []string{}, Tone: display.Doubt}
	}
	v := r.Verdict
	return Listing{Experiment: id, Days: int64(r.Days), Outcome: string(v.Outcome), Headline: v.Headline, Summary: v.Summary, Harmed: v.Harmed, Alarms: r.alarms(), Tone: r.headlineTone()}
}

// ListSQL gives the stored part of each Listing.
const ListSQL = `SELECT experiment AS Experiment, anyIf(value, figure = 'traffic') AS Traffic, anyIf(value, figure = 'days') AS Days, anyIf(text, figure = 'headline') AS Verdict
FROM experiment_results
WHERE section IN ('experiment', 'verdict') AND variant = ''
GROUP BY Experiment
ORDER BY Experiment`

// Listings is every experiment that has a definition or a player: the defined ones first, the latest at the top, and then the rest by size.
type Listings struct {
	Experiments []Listing `json:"experiments"`
}

// quickRefresh is the longest that a list waits for a refresh.
const quickRefresh = 2 * time.Second

// List returns the stored verdicts. It refreshes them first if that is quick, and otherwise marks those that are older than the data.
func (s *Service) List(ctx context.Context) (*Listings, error) {
	if time.Duration(s.took.Load()) < quickRefresh/2 {
		patient, cancel := context.WithTimeout(ctx, quickRefresh)
		defer cancel()
		switch err := s.Refresh(patient); {
		case err == nil:
			return s.list(ctx, true)
		case patient.Err() == nil:
			return nil, err
		}
		s.took.Store(int64(quickRefresh))
	}
	return s.ListStored(ctx)
}

// ListStored is List with no refresh.
func (s *Service) ListStored(ctx context.Context) (*Listings, error) { return s.list(ctx, false) }

// ListCurrent is List with every verdict as of now, and under a private config if one is given as Report takes it.
func (s *Service) ListCurrent(ctx context.Context, given *config.Config) (*Listings, error) {
	consistent, l, err := s.begin(ctx, given)
	if err != nil {
		return nil, err
	}
	if l.designs.private {
		return l.listAfresh(consistent)
	}
	if err := s.Refresh(ctx); err != nil {
		return nil, err
	}
	return s.list(ctx, true)
}

// list reads the stored verdicts, which may be known to have just been refreshed.
func (s *Service) list(ctx context.Context, refreshed bool) (*Listings, error) {
	stored, err := readStored(s.store.Consistent(ctx), s.store, nil)
	if err != nil {
		return nil, err
	}
	ctx, l, err := s.begin(ctx, nil)
	if err == nil {
		err = l.count(ctx)
	}
	if err != nil {
		return nil, err
	}
	r := refresh{stored: stored}
	return l.list(func(id string) Listing {
		row, b := stored[id], r.basisOf(id)
		if row == nil {
			return Listing{Experiment: id, Players: l.exposures[id], Harmed: []string{}, Stale: true}
		}
		listing := row.Listing
		listing.ComputedAt, listing.Stale = new(row.ComputedAt.UTC()), !refreshed && (b.Facts != l.Mark || b.Configs != l.designs.stamp || !l.now.Before(b.Expires))
		return listing
	}), nil
}

// listAfresh computes every verdict, and stores none.
func (l *loader) listAfresh(ctx context.Context) (*Listings, error) {
	if err := l.count(ctx); err != nil {
		return nil, err
	}
	listings := map[string]Listing{}
	for _, batch := range l.batches(l.ids()) {
		var tasks []*task
		for _, id := range batch {
			d, err := l.designs.of(id)
			if err != nil {
				listings[id] = newListing(id, nil, err)
				continue
			}
			t, err := l.newTask(ctx, d, Options{})
			if tasks = append(tasks, t); err != nil {
				return nil, err
			}
		}
		if _, err := l.enrol(ctx, tasks, nil); err != nil {
			return nil, err
		}
		if err := l.analyse(ctx, tasks); err != nil {
			return nil, err
		}
		for _, t := range tasks {
			var listing Listing
			if t.err != nil {
				listing = newListing(t.design.ID, nil, t.err)
			} else if r, err := l.report(ctx, t); err != nil {
				return nil, err
			} else {
				listing = newListing(t.design.ID, r, nil)
				listing.Players = uint64(len(t.result.Table().Rows))
			}
			listing.ComputedAt = new(l.now.UTC())
			listings[t.design.ID] = listing
		}
	}
	return l.list(func(id string) Listing { return listings[id] }), nil
}

// list gives each experiment's verdict its state in force, once count has been called.
func (l *loader) list(verdictOf func(id string) Listing) *Listings {
	ids, all := l.ids(), &Listings{[]Listing{}}
	slices.SortStableFunc(ids[:len(l.designs.histories)], func(a, b string) int {
		x, y := l.designs.histories[a], l.designs.histories[b]
		return cmp.Or(y.revisions[0].At.Compare(x.revisions[0].At), x.position-y.position)
	})
	for _, id := range ids {
		listing := verdictOf(id)
		if h := l.designs.histories[id]; h != nil {
			w, latest := h.revisions.Window(), h.revisions.Latest()
			listing.Defined, listing.Start, listing.End, listing.Winner = true, analysis.OptionalTime(w.From), analysis.OptionalTime(w.Until), latest.Winner
			listing.State = analysis.StateAt(l.now, listing.Start, listing.End, listing.Winner)
			listing.Traffic, listing.Notes = l.designs.served(id, listing.State, l.now)
		}
		all.Experiments = append(all.Experiments, listing)
	}
	return all
}

// WriteJSON writes the listings as indented JSON.
func (l *Listings) WriteJSON(w io.Writer) error { return writeJSON(w, l) }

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
