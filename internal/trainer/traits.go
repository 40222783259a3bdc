package trainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/storylog"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

const (
	// leastChange is how far the chance of a style must move before it is logged.
	leastChange = 0.1
	// ratedAtOnce is how many players' traces are read and judged together.
	ratedAtOnce = 500
)

var notInNames = regexp.MustCompile(`[^A-Za-z0-9_]`)

// StyleTrait names the trait that holds a player's chance of being of a style, in a way that a condition can spell.
func StyleTrait(storyID, style string) string {
	return notInNames.ReplaceAllString(storyID+"_"+style, "_")
}

// ratingPrefix begins the id of each event that logs a player's styles.
const ratingPrefix = "questlog-style-"

// styleTraits matches the name of any style's trait.
const styleTraits = `_style_[0-9]+$`

// rater logs the styles of one story's players as their traits.
type rater struct {
	store   *warehouse.Store
	log     *pipeline.Log
	story   *story.Story
	styles  []irl.Trained
	job     string
	waiting []string // players to rate, the most urgent last
}

// addLatest adds the players of the traces that a job would read.
func (r *rater) addLatest(ctx context.Context) error {
	return r.add(ctx, `true`, DefaultMaxTraces)
}

// addSince adds the players who have sent a step at or after some offsets.
func (r *rater) addSince(ctx context.Context, offsets []int64) error {
	return r.add(ctx, fmt.Sprintf(`offset >= %d AND NOT %s`, slices.Min(offsets), covered), math.MaxInt32, offsetsParameter(offsets))
}

func (r *rater) add(ctx context.Context, condition string, limit int, args ...any) error {
	var rows []struct {
		Player string `ch:"player"`
	}
	err := r.store.Select(ctx, &rows, `
		SELECT player FROM event_log WHERE type = 'story_action' AND story = {story:String} AND `+condition+`
		GROUP BY player ORDER BY max(least(time, received_at)) DESC LIMIT `+fmt.Sprint(limit), append(args, clickhouse.Named("story", r.story.ID))...)
	if err != nil {
		return fmt.Errorf("find the players of story %q: %w", r.story.ID, err)
	}
	added := map[string]bool{}
	for _, row := range rows {
		added[row.Player] = true
	}
	r.waiting = slices.DeleteFunc(r.waiting, func(player string) bool { return added[player] })
	for _, row := range slices.Backward(rows) {
		r.waiting = append(r.waiting, row.Player)
	}
	return nil
}

// rateSome rates the most urgent of the waiting players.
func (r *rater) rateSome(ctx context.Context) error {
	rest := max(0, len(r.waiting)-ratedAtOnce)
	accounts, err := storylog.GuestsOf(ctx, r.store, r.waiting[rest:])
	if err != nil {
		return err
	}
	ids := clickhouse.Named("ids", slices.AppendSeq(slices.Clone(r.waiting[rest:]), maps.Keys(accounts)))
	records, err := storylog.Records(ctx, r.store, r.story.ID, storylog.Selection{
		Steps: `player IN {ids:Array(String)}`, Args: []any{ids}, Limit: math.MaxInt32, OfOnePlayer: styleTraces,
	})
	if err != nil {
		return err
	}
	accounts.Join(records)
	if records, _, err = storylog.WithBeginnings(ctx, r.store, records); err != nil {
		return err
	}
	logged, err := r.readTraits(ctx, ids, accounts)
	if err != nil {
		return err
	}
	replayed := trace.Replay(r.story, records)
	trace.CarryOver(r.story, replayed)
	traces, _ := trace.Sound(replayed)
	for _, t := range traces {
		t.Ignored = max(0, len(t.Actions)-maxForecastActions)
	}
	chances, err := r.judge(ctx, traces)
	if err != nil {
		return err
	}
	latest := map[string]time.Time{}
	for _, t := range traces {
		if t.Latest.After(latest[t.Player]) {
			latest[t.Player] = t.Latest
		}
	}
	var entries []pipeline.Entry
	for _, player := range slices.Sorted(maps.Keys(chances)) {
		if profile, changed := r.profile(player, chances[player], logged[player], latest[player]); changed {
			if erasure, erased := r.log.Notices().Erasure(player); erased && !profile.Time.After(erasure.At) {
				continue
			}
			// A player's id that was stored can be stored again, so only a story with a very long id fails.
			if entry, err := pipeline.Drafted(profile); err == nil {
				entries = append(entries, entry)
			}
		}
	}
	if err := r.log.Append(ctx, entries...); err != nil {
		return err
	}
	r.waiting = r.waiting[:rest]
	return nil
}

// judge returns each player's chance of each style. It leaves out one whose traces alone need too much memory.
func (r *rater) judge(ctx context.Context, traces []*trace.Trace) (map[string][]float64, error) {
	chances, err := irl.StylesOf(ctx, r.story, r.styles, traces, lookahead.Resources{Workers: 1, MemoryLimit: styleMemory})
	if _, tooLong := errors.AsType[*lookahead.MemoryError](err); !tooLong {
		return chances, err
	}
	slices.SortStableFunc(traces, func(a, b *trace.Trace) int { return strings.Compare(a.Player, b.Player) })
	middle := traces[len(traces)/2].Player
	cut := slices.IndexFunc(traces, func(t *trace.Trace) bool { return t.Player >= middle && t.Player != traces[0].Player })
	if chances = map[string][]float64{}; cut < 0 {
		return chances, nil
	}
	for _, half := range [][]*trace.Trace{traces[:cut], traces[cut:]} {
		more, err := r.judge(ctx, half)
		if err != nil {
			return nil, err
		}
		maps.Copy(chances, more)
	}
	return chances, nil
}

// rating is the traits that were last logged for a player's styles in a story.
type rating struct {
	traits map[string]float64
	at     time.Time
}

func (r *rater) readTraits(ctx context.Context, ids any, accounts storylog.Accounts) (map[string]rating, error) {
	var rows []struct {
		Player string    `ch:"player"`
		Trait  string    `ch:"trait"`
		Value  float64   `ch:"value"`
		At     time.Time `ch:"at"`
	}
	err := r.store.Select(ctx, &rows, `
		SELECT player, toString(name) AS trait, argMax(number, time) AS value, max(time) AS at
		FROM event_log ARRAY JOIN names AS name, numbers AS number
		WHERE player IN {ids:Array(String)} AND type = 'player_profile' AND match(toString(name), {pattern:String})
		GROUP BY player, name ORDER BY at`, ids, clickhouse.Named("pattern", "^"+StyleTrait(r.story.ID, "")+styleTraits[1:]))
	if err != nil {
		return nil, fmt.Errorf("read the styles of story %q's players: %w", r.story.ID, err)
	}
	ratings := map[string]rating{}
	for _, row := range rows {
		player := cmp.Or(accounts[row.Player], row.Player)
		traits := ratings[player].traits
		if traits == nil {
			traits = map[string]float64{}
		}
		traits[row.Trait], ratings[player] = row.Value, rating{traits, row.At}
	}
	return ratings, nil
}

// profile returns the event that says a player's styles, and whether it tells anything new. It is dated at
// their last step, so that it is no sign of their having come back.
func (r *rater) profile(player string, chances []float64, logged rating, lastStep time.Time) (d events.Draft, changed bool) {
	d = events.Draft{Type: events.PlayerProfile, Player: player, Time: lastStep, SentAt: time.Now(), Traits: map[string]float64{}}
	for trait := range logged.traits {
		d.Traits[trait] = 0 // unless it is still a style
	}
	for k, style := range r.styles {
		trait := StyleTrait(r.story.ID, style.Group)
		d.Traits[trait] = math.Round(100*chances[k]) / 100
		changed = changed || logged.traits == nil && math.Abs(chances[k]-style.Share) >= leastChange
	}
	for trait, chance := range d.Traits {
		changed = changed || logged.traits != nil && math.Abs(chance-logged.traits[trait]) >= leastChange
	}
	if !d.Time.After(logged.at) {
		d.Time = logged.at.Add(time.Millisecond)
	}
	d.ID = ratingPrefix + r.job
	return d, changed
}
