package report

import (
	"context"
	"errors"
	"fmt"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/report/wording"
)

// planDays is how many of the latest days a plan learns from, where no experiment has players to go by.
const planDays = 14

// Plan sizes an experiment from the stored data, under the rule that will judge it. An experiment, unless its id is empty, gives whatever
// the options leave out, and once it has players its control's are the ones to go by. The config and the errors are those of Report.
func (s *Service) Plan(ctx context.Context, given *config.Config, id string, o analysis.PlanOptions) (*wording.Plan, error) {
	ctx, l, err := s.begin(ctx, given)
	if err != nil {
		return nil, err
	}
	var t *task
	if id != "" {
		t, err = s.load(ctx, l, id, Options{})
	}
	d, badConfig := l.designs.of(id)
	if err = errors.Join(err, badConfig); err != nil {
		return nil, err
	}
	own := t != nil && t.CanPlan()
	if !own {
		if t, err = l.loadEveryone(ctx, d); err != nil {
			return nil, err
		}
	}
	sized, err := t.Plan(&d.Design, o, l.now)
	if err != nil {
		return nil, err
	}
	players := display.Plural(sized.GoesBy, "player")
	if own {
		return wording.NewPlan(sized, fmt.Sprintf("This goes by the %s of %s in %s.", players, sized.Control, id)), nil
	}
	return wording.NewPlan(sized, fmt.Sprintf("This goes by the %s who played in the last %d days of the data, as if all would qualify.", players, planDays)), nil
}

// loadEveryone measures all who played lately, as if each had been enrolled when they first did.
func (l *loader) loadEveryone(ctx context.Context, d *design) (*task, error) {
	everyone := *d
	everyone.ID, everyone.Revisions, everyone.Layer = "everyone", nil, nil
	t, err := l.newTask(ctx, &everyone, Options{})
	if err != nil {
		return nil, err
	}
	people, err := l.ReadLatePlayers(ctx, everyone.ID, planDays)
	if err == nil {
		t.Enrol(people)
		err = l.analyse(ctx, []*task{t})
	}
	return t, errors.Join(err, t.err)
}
