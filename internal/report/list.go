package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/pipeline"
)

// Listing is an experiment that can be reported.
type Listing struct {
	Experiment string `json:"experiment" ch:"experiment"`
	Defined    bool   `json:"defined" ch:"defined"`
	// State, Traffic and Winner are empty for an experiment that no config has had.
	State   experiment.State `json:"state"`
	Traffic *float64         `json:"traffic" ch:"traffic"`
	Winner  string           `json:"winner" ch:"winner"`
	Start   *time.Time       `json:"start" ch:"start"`
	End     *time.Time       `json:"end" ch:"end"`
	// Players counts everyone assigned, staff and those who switched too.
	Players uint64 `json:"players" ch:"players"`
	// The rest is of the latest stored report, if there is one.
	Days       int64      `json:"days" ch:"days"`
	Outcome    string     `json:"outcome" ch:"outcome"`
	Headline   string     `json:"headline" ch:"headline"`
	Summary    string     `json:"summary" ch:"summary"`
	Harmed     []string   `json:"harmed" ch:"harmed"`
	ComputedAt *time.Time `json:"computed_at" ch:"computed_at"`
}

// Tone is the colour of the listing's verdict.
func (l Listing) Tone() display.Tone { return outcomeTone(abtest.Outcome(l.Outcome)) }

// ListSQL gives the rows of List, with its JSON's names for columns.
const ListSQL = `
	WITH
		assigned AS (SELECT experiment, count() AS players, max(assigned_at) AS last_assigned FROM assignments GROUP BY experiment),
		stored AS (
			SELECT experiment,
				toInt64(ifNull(maxIf(value, figure = 'days'), 0)) AS days,
				maxIf(text, figure = 'outcome') AS outcome,
				maxIf(text, figure = 'headline') AS headline,
				maxIf(text, figure = 'summary') AS summary,
				arraySort(groupArrayIf(text, startsWith(figure, 'harmed.'))) AS harmed,
				toNullable(max(computed_at)) AS stored_at
			FROM experiment_results
			WHERE section IN ('experiment', 'verdict') AND variant = ''
			GROUP BY experiment
		)
	SELECT experiment, toBool(notEmpty(variants)) AS defined, if(defined, traffic, NULL) AS traffic, winner, start, end, players,
		days, outcome, if(headline = '', summary, headline) AS headline, summary, harmed, stored_at AS computed_at
	FROM (SELECT * FROM experiments FULL JOIN assigned USING (experiment)) AS known
	FULL JOIN stored USING (experiment)
	ORDER BY defined DESC, greatest(last_assigned, defined_at) DESC, experiment`

// List returns every experiment that has a definition or a player: the defined ones first, and then the most recently active.
func List(ctx context.Context, store *pipeline.Store) ([]Listing, error) {
	listings := []Listing{}
	if err := store.Select(ctx, &listings, ListSQL); err != nil {
		return nil, fmt.Errorf("list the experiments: %w", err)
	}
	now := time.Now()
	for i, l := range listings {
		if l.Defined {
			listings[i].State = stateAt(now, l.Start, l.End, l.Winner)
		}
	}
	return listings, nil
}

// maxUndefined is how many experiments that no config has had are judged for a list. Any game can make them up.
const maxUndefined = 20

// Listings is some experiments, as a command prints them.
type Listings struct {
	Experiments []Listing `json:"experiments"`
}

// ListCurrent is List with the verdicts computed now, and with a given config overlaid as Build overlays it.
func ListCurrent(ctx context.Context, store *pipeline.Store, given *config.Config) (*Listings, error) {
	listings, err := List(ctx, store)
	if err != nil {
		return nil, err
	}
	var unlogged []Listing
	for _, e := range given.Declared().Experiments {
		if i := slices.IndexFunc(listings, func(l Listing) bool { return l.Experiment == e.ID }); i >= 0 {
			listings[i].Defined = true
		} else {
			unlogged = append(unlogged, Listing{Experiment: e.ID, Defined: true})
		}
	}
	listings = slices.Insert(listings, 0, unlogged...)
	undefined := 0
	for i := range listings {
		l := &listings[i]
		if !l.Defined {
			if undefined++; undefined > maxUndefined {
				continue
			}
		}
		switch r, err := Build(ctx, store, given, l.Experiment, Options{}); {
		case errors.As(err, new(*OptionError)):
			l.Outcome, l.Headline, l.Summary = string(Withheld), err.Error(), err.Error()
		case err != nil:
			return nil, err
		default:
			l.State, l.Traffic, l.Winner, l.Start, l.End, l.Days = r.State, r.Traffic, r.Winner, r.Start, r.End, int64(r.Days)
			l.Outcome, l.Headline, l.Summary, l.Harmed, l.ComputedAt = string(r.Verdict.Outcome), r.Verdict.Headline, r.Verdict.Summary, r.Verdict.Harmed, &r.ComputedAt
		}
	}
	return &Listings{listings}, nil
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
			verdict := display.Text(display.Shorten(e.Headline, textWidth))
			if len(e.Harmed) > 0 {
				verdict.Text += " Harmed: " + firstFew(e.Harmed) + "."
			}
			t.Row(display.Text(e.Experiment), display.Text(cmp.Or(string(e.State), "not in a config")).Over(e.Winner),
				display.Figure(e.Traffic, display.ShortPercent), display.Whole(e.Players), display.Whole(e.Days), verdict)
		}
		renderTable(p, t)
	})
}

// unknownExperiment returns an error that lists the known experiments, or nil if this is one of them.
func unknownExperiment(ctx context.Context, store *pipeline.Store, given *config.Config, experiment string) error {
	listings, err := List(ctx, store)
	if err != nil {
		return err
	}
	var known []string
	for _, l := range listings {
		known = append(known, l.Experiment)
	}
	if given != nil {
		for _, e := range given.Declared().Experiments {
			known = append(known, e.ID)
		}
	}
	switch slices.Sort(known); {
	case slices.Contains(known, experiment):
		return nil
	case known == nil:
		return fmt.Errorf("%w %q, nor any other yet: define one in the config, or send assignment events", ErrUnknownExperiment, experiment)
	}
	return fmt.Errorf("%w %q: the known ones are %s", ErrUnknownExperiment, experiment, quoted(slices.Compact(known)))
}
