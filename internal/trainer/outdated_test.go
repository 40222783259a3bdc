package trainer_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/revisions"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/irl"
)

func TestModelsOfAStoryThatIsNowReadOtherwiseAreTrainedAgainBeforeAnyForecast(t *testing.T) {
	s := newStudio(t, "{schedule: 'off'}")
	s.send(slices.Concat(s.alike("d", 25, restless), s.alike("s", 15, homely))...)
	earlier := *s.story
	earlier.Digest = "0123456789ab"
	must((&trainer.Trainer{Store: s.Store, IsStaff: s.config.IsStaff}).TrainNow(t.Context(), &earlier, trainer.Manual, trainer.Settings{}))
	if status, body := s.Do(http.MethodPost, "/v1/stories/lighthouse/forecast", []byte("{}")); status != http.StatusNotFound || !strings.Contains(string(body), "trained again") {
		t.Errorf("the forecast is %d %.200s", status, body)
	}
	if _, body := s.Do(http.MethodGet, "/v1/models/lighthouse?player=d1", nil); !strings.Contains(string(body), "trained again") {
		t.Errorf("a player's style is told: %.200s", body)
	}
	// The job is still due after a failure to queue it.
	rename := func(tables string) {
		if err := s.Store.Exec(t.Context(), "RENAME TABLE "+tables); err != nil {
			t.Fatal(err)
		}
	}
	rename("event_log TO away")
	s.learner()
	embeddedtest.WaitFor(t, "the scheduler to look again", func() bool { return s.looks.Load() >= 3 })
	rename("away TO event_log")
	if runs := s.runs(); len(runs) != 2 || runs[1].Trigger != "upgrade" {
		t.Fatalf("the jobs are %+v", runs)
	}
	s.forecast("{}")
}

func TestExpiryMakesNoQuitsAndReplacesNoModel(t *testing.T) {
	s := newStudio(t, "{schedule: 'off'}", app.Expiring, app.Reporting)
	// aged moves each trace's first steps far back.
	aged := func(drafts []events.Draft, steps int) []events.Draft {
		for i := range drafts {
			if *drafts[i].Step < steps {
				drafts[i].Time = drafts[i].Time.AddDate(0, 0, -60)
			}
		}
		return drafts
	}
	s.send(slices.Concat(s.alike("d", 60, daring), aged(s.alike("old", 2, daring), 3), aged(s.alike("back", 3, "ask-around leave "+daring), 3))...)
	before := s.train(irl.Settings{})
	_, _, err := s.Revisions.Save(t.Context(), revisions.Edit{Author: "test", Revise: func(h *revisions.History) (config.Document, error) {
		return h.Document.With(config.Item{Key: config.KeepEventsKey, Value: []byte(`"30d"`)}), nil
	}})
	if err = errors.Join(err, s.Expiry().Now(t.Context())); err != nil {
		t.Fatal(err)
	}
	after := must((&trainer.Trainer{Store: s.Store, IsStaff: s.config.IsStaff}).TrainNow(t.Context(), s.story, trainer.External, trainer.Settings{}))
	m := after.Models[0]
	if got := fmt.Sprint(before.Intake.Traces, after.Intake.Traces, after.Partial, m.Flow.Quit); got != "65 60 3 0" {
		t.Errorf("the traces before and after, those left out, and the quits are %s", got)
	}
	if m.Promoted || !strings.Contains(m.Reason, "expired") {
		t.Errorf("promoted is %t, as %s", m.Promoted, m.Reason)
	}
}
