package serve_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/learner/serve"
	"github.com/questlog/questlog/internal/learner/state"
	. "github.com/questlog/questlog/internal/learner/state/statetest"
)

// person is someone whose writes are folded as soon as they are made.
type person struct {
	serve.Subject
	player player.Player
}

func (p *person) ask(t *testing.T, drawer serve.Drawer, body string) (*api.Board, serve.Write, error) {
	t.Helper()
	request, err := serve.ParseBoardRequest([]byte(body))
	Must(t, err)
	rules, err := drawer.Config.Rules("")
	Must(t, err)
	board, write, err := drawer.Draw(rules, &p.Subject, &p.player, request, string(request.ID))
	for _, draft := range write.Events {
		data, err := draft.JSON()
		Must(t, err)
		e, err := events.Decode(data, p.Now)
		if Must(t, err); state.InIdentity(e.Type) {
			p.Identities[0] = p.Identities[0].With(e)
		} else {
			p.player.Apply(player.FromEvent(e, MaxActive))
		}
	}
	return board, write, err
}

func TestABoardEnrolsOnceAndItsRetryIsAnsweredFromTheLog(t *testing.T) {
	drawer := serve.Drawer{Config: apptest.Config(t, "quests: quests.csv\nexperiments: [{id: x, variants: [{name: a, director: random}, {name: b, director: adaptive}]}]"), Model: bandit.NewModel()}
	p := &person{Subject: serve.Subject{ID: "p", Identities: []*state.Identity{{ID: "p"}}, Now: time.Now().Truncate(time.Millisecond)}}
	first, write, err := p.ask(t, drawer, `{"player":"p","id":"1"}`)
	if err != nil || len(write.Events) != 2 || write.Events[0].Type != events.Assignment || !write.Exclusive || first.Experiment != "x" {
		t.Fatalf("%+v, %v", write, err)
	}
	again, write, err := p.ask(t, drawer, `{"id":"1","player":"p"}`)
	want, _ := json.Marshal(first)
	if got, _ := json.Marshal(again); string(got) != string(want) || len(write.Events) > 0 || err != nil {
		t.Errorf("%s, want %s (%v)", got, want, err)
	}
	if _, _, err := p.ask(t, drawer, `{"player":"p","id":"1","goals":["gold"]}`); statusOf(err) != http.StatusConflict {
		t.Errorf("another request under the same id: %v", err)
	}
	if next, write, err := p.ask(t, drawer, `{"player":"p","id":"2"}`); err != nil || len(write.Events) != 1 || next.Variant != first.Variant {
		t.Errorf("%+v, %v", write, err)
	}
}

func FuzzBoardRequest(f *testing.F) {
	f.Add(`{"player":7,"id":"a","context":{"level":3},"eligible":["a",2],"prefetch":true}`)
	f.Add(`{"player":"p","exclued":[]} x`)
	f.Fuzz(func(t *testing.T, body string) {
		request, err := serve.ParseBoardRequest([]byte(body))
		if err == nil && strings.TrimSpace(string(request.Player)) == "" || err != nil && statusOf(err) != http.StatusBadRequest {
			t.Errorf("%+v, %v", request, err)
		}
	})
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*httpapi.Error](err); ok {
		return refusal.Status
	}
	return 0
}
