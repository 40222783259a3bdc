package serve_test

import (
	"cmp"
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
	board, write, err := drawer.Draw(rules, &p.Subject, &p.player, request, cmp.Or(string(request.ID), "random"))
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

func TestTheAnswerIsAnAPIBoardWithNoNulls(t *testing.T) {
	board := api.Board{Proposal: "<1>", Board: "daily", Experiment: "x", Variant: "a", Director: "cmab", Propensity: 2e-9, RefreshesAt: time.Unix(1e9, 0).UTC(), Quests: []api.Quest{
		{ID: "a", Type: "kill", Title: `"É"`, Tags: map[string]string{"z": "1", "a": "2"}, Data: map[string]string{"k": "v"}, Rewards: []api.Reward{{Item: "gold", Amount: 5}, {Item: "hat"}}, Propensity: 0.5},
		{ID: "b"},
	}}
	want, _ := json.Marshal(board)
	noNulls := strings.NewReplacer(`"rewards":null`, `"rewards":[]`, "null", "{}")
	if got, err := serve.AppendAnswer(nil, &board); string(got) != noNulls.Replace(string(want))+"\n" || err != nil {
		t.Errorf("%v\n got %swant %s", err, got, want)
	}
}

// The learner logs a board without decoding it, so each request that is let in must give a valid event.
func FuzzBoardRequest(f *testing.F) {
	drawer := serve.Drawer{Config: apptest.Config(f, "quests: quests.csv"), Model: bandit.NewModel()}
	f.Add(`{"player":7,"id":"a","context":{"level":3},"eligible":["kill-01",2],"prefetch":true}`)
	f.Add(`{"player":"\ud800","id":1e9,"session":" ","context":{"a":"\u0000","n":9007199254740993},"active":[""],"goals":["<"],"exclude":[]}`)
	f.Add(`{"player":"` + strings.Repeat(`\"`, events.MaxNameLength) + `"}`)
	f.Add(`{"player":"p","exclued":[]} x`)
	f.Fuzz(func(t *testing.T, body string) {
		request, err := serve.ParseBoardRequest([]byte(body))
		if err != nil {
			if statusOf(err) != http.StatusBadRequest {
				t.Error(err)
			}
			return
		}
		id := string(request.Player)
		p := &person{Subject: serve.Subject{ID: id, Identities: []*state.Identity{{ID: id}}, Now: time.Now()}}
		if _, _, err := p.ask(t, drawer, body); err != nil && statusOf(err) != http.StatusUnprocessableEntity {
			t.Error(err)
		}
	})
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*httpapi.Error](err); ok {
		return refusal.Status
	}
	return 0
}
