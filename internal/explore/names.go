package explore

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/metric"
)

const (
	// namesSample is how many players are read to find what can be asked for.
	namesSample = 1000
	maxNames    = 2000
)

// Names is what can be asked for. Those that only the data can tell are from a sample of the query's players.
type Names struct {
	// Metrics has the config's, then those that were sent, then the built-in ones that the game has a use for.
	Metrics []string
	// Fields are of sessions' contexts, and Types of events. Both have the commonest first.
	Fields, Types []string
}

// Names lists them.
func (s *Service) Names(ctx context.Context, q Query) (*Names, error) {
	ctx, e, err := s.begin(ctx, q)
	if err != nil {
		return nil, err
	}
	names, err := e.names(ctx)
	if err == nil {
		names.Types, err = e.EventTypes(ctx, maxNames)
	}
	return names, err
}

// names leaves out the Types.
func (e *exploration) names(ctx context.Context) (*Names, error) {
	people, err := e.visitors(ctx, e.span)
	if err != nil {
		return nil, err
	}
	var (
		sample       []string
		mu           sync.Mutex
		sent, fields = map[string]int{}, map[string]int{}
		hasQuests    = e.config.Catalog != nil
	)
	for i := 0; i < len(people); i += 1 + len(people)/namesSample {
		sample = append(sample, people[i].IDs[0])
	}
	selection := facts.Selection{Span: e.span, Needs: metric.Needs{sessionStart: {}}, Windows: func(int) []metric.Window { return nil }}
	err = e.InRuns(ctx, sample, func(ctx context.Context, run facts.Run) error {
		return e.ReadHistories(ctx, run, selection, func(_ int, h *metric.History) {
			mu.Lock()
			defer mu.Unlock()
			for name := range e.design.Metrics.SentIn(h, e.span) {
				sent[strings.Clone(name)]++
			}
			for name, column := range cmp.Or(h.Events[sessionStart], new(metric.Events)).Fields {
				if field, ok := strings.CutPrefix(name, contextPrefix); ok && valueAt(column, len(column)-1) != NotSent {
					fields[strings.Clone(field)]++
				}
			}
			hasQuests = hasQuests || slices.ContainsFunc(h.Blocks, func(b metric.Block) bool { return len(b.Quests) > 0 })
		})
	})
	commonest := func(counts map[string]int) []string {
		names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
		return names[:min(len(names), maxNames)]
	}
	names := &Names{Fields: commonest(fields)}
	var builtIn []string
	for _, m := range e.design.Metrics.All() {
		if delete(sent, m.Name); !m.BuiltIn {
			names.Metrics = append(names.Metrics, m.Name)
		} else if hasQuests || !m.OfQuests {
			builtIn = append(builtIn, m.Name)
		}
	}
	names.Metrics = slices.Concat(names.Metrics, commonest(sent), builtIn)
	return names, err
}

func (e *exploration) noSuchField(ctx context.Context, field string) error {
	known, err := e.names(ctx)
	switch {
	case err != nil:
		return err
	case len(known.Fields) == 0:
		return mistake("no session of these days has a context, so none has the field %.80q: send one as \"context\" with each session_start", field)
	}
	return mistake("no session of these days has the field %.80q in its context%s", field, nearest(field, known.Fields))
}

// nearest ends a sentence about an unknown name with the known ones that are spelt most like it.
var nearest = story.Nearest
