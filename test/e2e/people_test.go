package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/api/adminapi"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/pipeline"
)

// concurrent returns experiments to run beside the playtest's, with their traffic and weights at random.
func concurrent(rng *rand.Rand) (yaml string) {
	for i, layer := range []string{"", "", "shop", "shop"} {
		yaml += fmt.Sprintf("  - {id: r%d, layer: %q, traffic: %d%%, variants: [{name: a, params: {n: 1}, weight: %d}, {name: b, params: {n: 2}, weight: 5}]}\n",
			i, layer, 20+rng.IntN(80), 1+rng.IntN(20))
	}
	return yaml
}

var sameLayer = map[string]string{"r2": "r3", "r3": "r2"}

// visitor is one person, who plays as a guest and then logs in.
type visitor struct {
	guest, account string
	// served has the variant of each experiment that the person was first enrolled in.
	served map[string]string
}

// logins has people arrive, log in and come back, and holds each to their first variant in every experiment.
func (l *load) logins(ctx context.Context, game int) {
	rng := rand.New(rand.NewPCG(2, uint64(game)))
	var known []*visitor
	for n := 0; l.pause(ctx, 30*time.Millisecond); n++ {
		v := &visitor{guest: fmt.Sprintf("g%d-%d", game, n), account: fmt.Sprintf("a%d-%d", game, n), served: map[string]string{}}
		l.visit(ctx, v, v.guest, true)
		if rng.IntN(2) == 0 { // on another device, where nothing yet says who they are
			time.Sleep(2 * time.Millisecond)
			l.visit(ctx, v, v.account, false)
		}
		l.send(ctx, []events.Draft{{ID: "login", Type: events.Alias, Time: time.Now(), Player: v.account, Previous: v.guest}})
		l.awaitJoined(ctx, v.guest)
		l.awaitJoined(ctx, v.account)
		known = append(known, v)
		for _, back := range []*visitor{v, known[rng.IntN(len(known))], known[rng.IntN(len(known))]} {
			l.visit(ctx, back, []string{back.guest, back.account}[rng.IntN(2)], true)
		}
	}
}

// visit asks for an id's assignments. If the id is known to be the person's, they must be what the person had.
func (l *load) visit(ctx context.Context, v *visitor, id string, recognised bool) {
	var answer api.Assignments
	if !l.post(ctx, l.learners, "/v1/assignments", api.AssignmentRequest{Player: api.Name(id)}, &answer) {
		return
	}
	l.visits.Add(1)
	for experiment, got := range answer.Assignments {
		switch first, was := v.served[experiment]; {
		case !was && got.Enrolled && v.served[sameLayer[experiment]] != "":
			if recognised {
				l.t.Errorf("%s is in both experiments of a layer", id)
			}
		case !was && got.Enrolled:
			v.served[experiment] = got.Variant
		case was && recognised && (!got.Enrolled || got.Variant != first):
			l.t.Errorf("%s had variant %q of %s, and is now served %+v", id, first, experiment, got)
		}
	}
}

func (l *load) awaitJoined(ctx context.Context, id string) {
	for ctx.Err() == nil {
		var view adminapi.Player
		if attempt(ctx, "GET", l.learners[rand.IntN(len(l.learners))]+"/v1/players/"+id, nil, &view) == http.StatusOK && len(view.IDs) == 2 {
			return
		}
		_ = pipeline.Sleep(ctx, 20*time.Millisecond)
	}
}
