package learner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/learner/serve"
)

// Assign serves POST /v1/assignments. A new enrolment is answered only once Kafka has it, and nothing else is logged.
func (s *Service) Assign(w http.ResponseWriter, r *http.Request) error {
	body, err := httpapi.ReadBody(r, serve.MaxBody)
	if err != nil {
		return err
	}
	request, err := serve.DecodeRequest[api.AssignmentRequest](body)
	if err == nil {
		err = serve.CheckPlayer("player", request.Player, request.Context)
	}
	if err != nil {
		return err
	}
	offered := s.offered()
	asked, err := offered.askedBy(request, s.mayKnow(r))
	if err != nil {
		return err
	}
	return s.atOwner(w, r, string(request.Player), body, func(p *partition) error {
		space := workspaces.Get().(*workspace)
		defer workspaces.Put(space)
		if err := s.assign(r.Context(), p, offered.Set, request, asked, &space.outcome); err != nil {
			return err
		}
		space.answer = offered.appendAnswer(space.answer[:0], space.outcome, asked.fixed)
		httpapi.WriteWhole(w, r, space.answer)
		return nil
	})
}

// workspace is memory that one request after another uses.
type workspace struct {
	outcome experiment.Outcome
	answer  []byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// asked is what a request is about.
type asked struct {
	experiments []*experiment.Definition
	flags       []*experiment.Flag
	// fixed has more flags, which need no deciding, as members of a JSON object.
	fixed []byte
	// prefetch and shown are those of an experiment.Request.
	prefetch bool
	shown    string
}

// assign decides some experiments and flags for a player into outcome, and logs the enrolments.
func (s *Service) assign(ctx context.Context, p *partition, set *experiment.Set, request *api.AssignmentRequest, about asked, outcome *experiment.Outcome) error {
	id := string(request.Player)
	evaluate := func(who *subject) {
		r := who.Request(request.Context, experiment.OnRequest)
		r.Prefetch, r.Shown = about.prefetch, about.shown
		outcome.Evaluate(set, r, about.experiments, about.flags)
	}
	// Most requests enrol nobody, and need not wait their turn behind a write.
	who, err := s.find(ctx, p, id, identityAlone)
	if err != nil {
		return err
	}
	if evaluate(who); len(outcome.Enrolments) == 0 {
		return nil
	}
	return s.decideAndLog(ctx, p, id, identityAlone, func(who *subject) (serve.Write, error) {
		evaluate(who)
		return serve.Write{Events: who.Enrolments(*outcome, string(request.Session), request.Context), Exclusive: true}, nil
	})
}

// offered is the experiments in force, with what can be worked out once for all requests.
type offered struct {
	*experiment.Set
	// onRequest is those that enrol on request.
	onRequest []*experiment.Definition
	// openings has each variant's part of an answer, up to the value of "enrolled".
	openings map[*experiment.Variant][]byte
	// flagNames has each flag's name as JSON, and a colon.
	flagNames map[*experiment.Flag][]byte
	// allFlags is what a request that names no flags asks of them.
	allFlags asked
}

func (s *Service) offered() *offered {
	set := s.config.Current().Serving
	if o := s.lastOffered.Load(); o != nil && o.Set == set {
		return o
	}
	o := &offered{Set: set, openings: map[*experiment.Variant][]byte{}, flagNames: map[*experiment.Flag][]byte{}}
	var fixed [][]byte
	for _, f := range set.Flags() {
		if o.flagNames[f] = append(mustMarshal(f.Name), ':'); f.Fixed() {
			fixed = append(fixed, slices.Concat(o.flagNames[f], f.Value))
		} else {
			o.allFlags.flags = append(o.allFlags.flags, f)
		}
	}
	o.allFlags.fixed = bytes.Join(fixed, []byte(","))
	for _, d := range set.All() {
		if d.Enrol == experiment.OnRequest {
			o.onRequest = append(o.onRequest, d)
		}
		for i := range d.Variants {
			v := &d.Variants[i]
			o.openings[v] = fmt.Appendf(nil, `%s:{"variant":%s,"params":%s,"enrolled":`, mustMarshal(d.ID), mustMarshal(v.Name), mustMarshal(paramsOf(v)))
		}
	}
	slices.SortFunc(o.onRequest, func(a, b *experiment.Definition) int { return strings.Compare(a.ID, b.ID) }) // as a History is
	s.lastOffered.Store(o)
	return o
}

// mustMarshal encodes what the config has been checked to hold.
func mustMarshal[T string | experiment.Params](value T) []byte {
	data, _ := json.Marshal(value)
	return data
}

func paramsOf(v *experiment.Variant) experiment.Params {
	if v.Params == nil {
		return experiment.Params{}
	}
	return v.Params
}

// mayKnow returns whether a caller may learn of an experiment that they have not named. Anyone
// can extract a game key, so it is not told of one that has yet to start.
func (s *Service) mayKnow(r *http.Request) func(*experiment.Definition) bool {
	now, trusted := time.Now(), httpapi.RoleOf(r)&(httpapi.Server|httpapi.Admin) != 0
	return func(d *experiment.Definition) bool { return trusted || d.StateAt(now) != experiment.Scheduled }
}

// unnamed returns the experiments that a request which names none is about.
func (o *offered) unnamed(mayKnow func(*experiment.Definition) bool) []*experiment.Definition {
	secret := func(d *experiment.Definition) bool { return !mayKnow(d) }
	if !slices.ContainsFunc(o.onRequest, secret) {
		return o.onRequest
	}
	return slices.DeleteFunc(slices.Clone(o.onRequest), secret)
}

// askedBy returns the experiments and the flags that a request is about, each once.
func (o *offered) askedBy(request *api.AssignmentRequest, mayKnow func(*experiment.Definition) bool) (a asked, err error) {
	if request.Flags == nil {
		a = o.allFlags
	}
	if request.Flags == nil && request.Experiments == nil {
		a.experiments = o.unnamed(mayKnow)
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(request.Experiments))) {
		d := o.Find(string(id))
		if d == nil {
			return a, httpapi.Errorf(http.StatusNotFound, "there is no experiment %.60q: %s", id, o.known(mayKnow))
		}
		a.experiments = append(a.experiments, d)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(request.Flags))) {
		if f := o.Flag(string(name)); f != nil { // a released game may ask for one that has been removed
			a.flags = append(a.flags, f)
		}
	}
	return a, nil
}

func (o *offered) known(mayKnow func(*experiment.Definition) bool) string {
	var ids []string
	for _, d := range o.All() {
		if mayKnow(d) {
			ids = append(ids, d.ID)
		}
	}
	return "the config has " + cmp.Or(strings.Join(ids, ", "), "none")
}

// appendAnswer appends an api.Assignments. With many experiments, encoding/json would take most of a request's time.
func (o *offered) appendAnswer(answer []byte, outcome experiment.Outcome, fixed []byte) []byte {
	answer = append(answer, `{"assignments":{`...)
	for i, d := range outcome.Decisions {
		if i > 0 {
			answer = append(answer, ',')
		}
		answer = strconv.AppendBool(append(answer, o.openings[d.Variant]...), d.Enrolled())
		answer = append(append(append(answer, `,"reason":"`...), d.Reason...), `"}`...)
	}
	if len(fixed)+len(outcome.Flags) > 0 {
		answer = append(append(answer, `},"flags":{`...), fixed...)
	}
	for i, f := range outcome.Flags {
		if i > 0 || len(fixed) > 0 {
			answer = append(answer, ',')
		}
		answer = append(append(answer, o.flagNames[f.Flag]...), f.Value...)
	}
	return append(answer, "}}\n"...)
}
