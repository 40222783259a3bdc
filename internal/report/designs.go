package report

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// designs is what the logged configs have said about every experiment. It does not change once read.
type designs struct {
	// stamp changes when a config is logged.
	stamp uint64
	// inForce is the last config, and histories has the experiments that any has had.
	inForce   *settings
	histories map[string]*history
	// private says that the last is a copy which the team does not share.
	private bool

	made sync.Map
}

// settings is one config.
type settings struct {
	config.Declaration
	// version is its place in the view configs.
	version uint64
	// design has all that it says of an experiment that it does not define, and digest is a hash of that.
	design func() (analysis.Design, error)
	digest func() uint64
}

// history is what the configs have said about one experiment.
type history struct {
	revisions experiment.Revisions
	// latest is as the last config that had it wrote it, at a position in its list.
	latest   *config.Experiment
	position int
	settings *settings
	// written is the JSON of its last revision, and digest a hash of them all.
	written string
	digest  uint64
}

// design is all that an experiment's report depends on, but for the facts.
type design struct {
	analysis.Design
	settings *settings
	// written is nil for an experiment that no config has had.
	written *config.Experiment
	private bool
	// digest changes when any of it does.
	digest uint64
}

func newSettings(d config.Declaration, version uint64) *settings {
	return &settings{Declaration: d, version: version, design: sync.OnceValues(d.Design), digest: sync.OnceValue(func() uint64 {
		d.Experiments = nil
		data, _ := json.Marshal(d) // it was logged as JSON
		return xxhash.Sum64(data)
	})}
}

// readStamp returns a number that changes when a config is logged.
func readStamp(ctx context.Context, store *warehouse.Store) (stamp uint64, err error) {
	const query = "SELECT groupBitXor(DISTINCT cityHash64(id, sent_time)) FROM event_log WHERE player = 'questlog' AND type = 'questlog.config'"
	if err := store.QueryRow(ctx, query).Scan(&stamp); err != nil {
		return 0, fmt.Errorf("look for a new config: %w", err)
	}
	return stamp, nil
}

// readDesigns reads the logged configs. A given config that is not the one in force comes after
// them, but leaves alone the experiments that it lacks. It may be nil.
func readDesigns(ctx context.Context, store *warehouse.Store, stamp uint64, given *config.Config) (*designs, error) {
	var logged []struct {
		At       time.Time `ch:"logged_at"`
		Version  uint64    `ch:"version"`
		Settings string    `ch:"settings"`
	}
	if stamp != 0 {
		if err := store.Select(ctx, &logged, "SELECT logged_at, version, settings FROM configs ORDER BY version"); err != nil {
			return nil, fmt.Errorf("read the logged configs: %w", err)
		}
	}
	all := &designs{stamp: stamp, inForce: newSettings(config.Declaration{}, 0), histories: map[string]*history{}}
	for _, row := range logged {
		d, err := config.ParseDeclaration(row.Settings)
		if err != nil {
			return nil, fmt.Errorf("read the config logged at %s: %w", row.At.Format(time.RFC3339), err)
		}
		all.revise(newSettings(d, row.Version), row.At)
		for _, h := range all.histories {
			if h.settings != all.inForce {
				h.revise(nil, row.At)
			}
		}
	}
	if all.private = all.differsFrom(given); all.private {
		all.revise(newSettings(given.Declared(), 0), time.Now())
	}
	return all, nil
}

// differsFrom reports whether a config, which may be nil, says anything and is not the one in force.
func (all *designs) differsFrom(given *config.Config) bool {
	if given == nil || given.Path == "" && given.Document.Len() == 0 {
		return false
	}
	data, _ := json.Marshal(all.inForce.Declaration) // it was logged as JSON
	return !given.Declared().Matches(string(data))
}

// revise takes in the experiments of the next config.
func (all *designs) revise(s *settings, at time.Time) {
	all.inForce = s
	for i := range s.Experiments {
		if e := &s.Experiments[i]; len(e.Variants) > 0 {
			if all.histories[e.ID] == nil {
				all.histories[e.ID] = new(history)
			}
			h := all.histories[e.ID]
			h.latest, h.position, h.settings = e, i, s
			h.revise(e, at)
		}
	}
}

// revise takes in what a later config says of the experiment, which is nil if it lacks it.
func (h *history) revise(e *config.Experiment, at time.Time) {
	written, _ := json.Marshal(e) // it was logged as JSON
	if string(written) == h.written {
		return
	}
	revision := experiment.Revision{At: at}
	if e != nil {
		revision.Definition = e.Logged()
	}
	if last := len(h.revisions) - 1; last >= 0 && at.Before(h.revisions[last].At) { // this machine's clock is behind
		revision.At = h.revisions[last].At
	}
	h.revisions, h.written = append(h.revisions, revision), string(written)
	h.digest = xxhash.Sum64(fmt.Append(written, h.digest, revision.At.UnixMilli()))
}

// ids lists the experiments that any config has had.
func (all *designs) ids() []string { return slices.Sorted(maps.Keys(all.histories)) }

// of returns an experiment's design. It follows the last config that had the experiment, or else the one in force.
func (all *designs) of(id string) (*design, error) {
	if d, ok := all.made.Load(id); ok {
		return d.(*design), nil
	}
	d, h := &design{settings: all.inForce, private: all.private}, all.histories[id]
	if h != nil {
		d.settings, d.written = h.settings, h.latest
	}
	var err error
	if d.Design, err = d.settings.design(); err != nil {
		return nil, analysis.OptionErrorf("the logged config of experiment %q cannot be used: %v", id, err)
	}
	if d.ID, d.digest = id, d.settings.digest(); h == nil {
		return d, nil // any game can make up such experiments, so they are not kept
	}
	d.Revisions, d.Goals, d.digest = h.revisions, h.latest.Goals.Or(d.settings.Goals).ForAnalysis(), d.digest+h.digest
	for _, otherID := range all.ids() {
		other := all.histories[otherID]
		if other != h && h.latest.Layer != "" && other.latest.Layer == h.latest.Layer {
			d.Layer, d.digest = append(d.Layer, other.revisions), d.digest+other.digest
		}
		if id == experiment.HoldoutID && other.latest.Winner != "" {
			d.digest += other.digest
		}
	}
	all.made.Store(id, d)
	return d, nil
}

// reads lists the experiments whose exposures say who counts in this one.
func (d *design) reads() []string {
	ids := []string{d.ID}
	for _, other := range d.Layer {
		ids = append(ids, other.Latest().ID)
	}
	return ids
}

// winners lists those that its config ships, as "experiment: variant".
func (d *design) winners() (shipped []string) {
	for _, e := range d.settings.Experiments {
		if e.Winner != "" {
			shipped = append(shipped, e.ID+": "+e.Winner)
		}
	}
	return shipped
}
