package facts_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/quest"
)

// messy returns a player's events in the order that they arrive: some late, some twice, and some
// through slow uploads from a wrong clock. Names are few, so that they collide.
func (w *world) messy(rng *rand.Rand, player string, n int) []*events.Event {
	pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
	var (
		at, clock  time.Duration
		stamps     = rng.IntN(2) == 0
		namesAfter = rng.IntN(2*n) - n/2
		sent       []*events.Event
	)
	if stamps {
		clock = []time.Duration{0, time.Hour, -400 * day}[rng.IntN(3)]
	}
	for i := range n {
		at += []time.Duration{0, 0, 1, 2, 20, 20, 300, 300}[rng.IntN(8)] * time.Second
		if rng.IntN(30) == 0 {
			at += time.Duration(rng.IntN(2000)) * time.Minute
		}
		board, q := i/6-rng.IntN(3)*rng.IntN(2), rng.IntN(6)
		shown := fmt.Sprintf("'proposal':'b%d','quests':[{'id':'q%d','type':'t%d'},{'id':'q%d','type':'t'}]", board, q, q%2, (q+1)%6)
		choice := [][2]string{
			{"quest_proposal", shown + pick("", ",'director':'random','propensity':0.1", ",'director':'random','propensity':0.1,'prefetched':true", ",'active':[]")},
			{"board_view", fmt.Sprintf("'proposal':'b%d'", board)},
			{"quest_accept", fmt.Sprintf("'quest':'q%d','proposal':'%s'", q, pick("", fmt.Sprint("b", board)))},
			{pick("quest_submit", "quest_abandon", "quest_expire"), fmt.Sprintf("'quest':'q%d'", q)},
			{pick("move", "purchase", "session_start", "session_end"), fmt.Sprintf("'price':%d", rng.IntN(9))},
			{"metric", fmt.Sprintf("'name':'m%d','value':%d", q%2, rng.IntN(9))},
		}[rng.IntN(6)]
		if rng.IntN(25) == 0 {
			choice = [][2]string{
				{"assignment", fmt.Sprintf("'experiment':'e%d','variant':'%c'", q%2, 'a'+(len(player)+rng.IntN(20)/19)%2)},
				{"player_profile", fmt.Sprintf("'traits':{'bold':0.%d}", q)},
				{"survey_response", fmt.Sprintf("'question':'fun','value':%d", 1+q%5)},
				{"feedback", fmt.Sprintf("'text':'%d'", i)},
			}[rng.IntN(4)]
		}
		fields, dated := choice[1], at
		if i > namesAfter && rng.IntN(4) > 0 {
			fields += fmt.Sprintf(",'session':'s%d'", i/40+rng.IntN(8)/7)
		}
		received := at + time.Duration(rng.IntN(12)/11*rng.IntN(900))*time.Second
		if stamps && (choice[0] != "quest_proposal" || rng.IntN(2) == 0) {
			dated += clock
			fields += fmt.Sprintf(",'sent_at':%d", opening.Add(dated).UnixMilli())
		}
		e, err := events.Decode(w.line(player, dated, choice[0], fields), opening.Add(received))
		w.must(err)
		sent = append(sent, e)
	}
	for range n / 40 {
		i := rng.IntN(n)
		late := sent[i]
		if rng.IntN(2) == 0 {
			sent = slices.Delete(sent, i, i+1)
		}
		sent = slices.Insert(sent, min(i+rng.IntN(1+rng.IntN(n)), len(sent)), late)
	}
	return sent
}

// book is a person's pages, kept up to date as the reducer keeps them.
type book struct {
	events      []history.Event
	outlines    []history.Outline
	checkpoints [][]byte
	pages       []string
	folded      int
}

func (b *book) add(t *testing.T, fresh []*events.Event) {
	at, since := int64(math.MaxInt64), int64(math.MaxInt64)
	for _, e := range fresh {
		at, since = min(at, e.Time.UnixMilli()), min(since, e.SentTime.UnixMilli())
		b.events = append(b.events, history.Event{
			Player: e.Player, ID: e.ID, Session: e.Session, Type: e.Type, Extra: string(e.Extra),
			Sent: e.SentTime.UnixMilli(), Time: e.Time.UnixMilli(), Received: e.ReceivedAt.UnixMilli(), Offset: int64(len(b.events)),
		})
	}
	var start history.Start
	if first := history.FirstChanged(b.outlines, at, since); first > 0 {
		start = history.Start{Number: first, First: b.outlines[first].First, Checkpoint: b.checkpoints[first]}
	}
	for _, page := range b.outlines[start.Number:] {
		since = min(since, page.FirstSent)
	}
	err := b.fold(start, since)
	if errors.Is(err, history.ErrEarlier) {
		err = b.fold(history.Start{}, math.MinInt64)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (b *book) fold(start history.Start, since int64) error {
	read := slices.DeleteFunc(slices.Clone(b.events), func(e history.Event) bool { return e.Sent < since })
	return new(history.Folder).Fold(start, read, func(p *history.Page) {
		var text strings.Builder
		fmt.Fprintln(&text, p.Number, p.Events, p.First, p.Last, p.Replaces, p.Stretches)
		for _, row := range p.Weeks {
			fmt.Fprintf(&text, "%s %d %x %x %x %x\n", row.Type, row.Day, row.Outline, row.Totals, row.Details, row.Fields)
		}
		for _, b := range p.Boards {
			fmt.Fprintln(&text, b.Offers, b.Key, b.Time, b.Session)
		}
		for _, e := range p.Exposures {
			fmt.Fprintln(&text, e.ID, e.Time, e.Traits, e.SeenBefore)
		}
		n := p.Number
		b.outlines, b.checkpoints, b.pages = append(b.outlines[:n], p.Outline), append(b.checkpoints[:n], p.Checkpoint), append(b.pages[:n], text.String())
		b.folded += p.Events
	})
}

func TestPagesDoNotDependOnHowEventsArrived(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for seed := range uint64(size(8, 40)) {
		rng, w := rand.New(rand.NewPCG(seed, 1)), &world{TB: t}
		sent := w.messy(rng, "p", 900)
		var piecemeal, whole book
		whole.add(t, sent)
		for len(sent) > 0 {
			n := min(1+rng.IntN(80), len(sent))
			piecemeal.add(t, sent[:n])
			sent = sent[n:]
		}
		lines := func(b book) string { return strings.ReplaceAll(strings.Join(b.pages, ""), "\n", " | ") }
		w.same(fmt.Sprint("seed ", seed), lines(piecemeal), lines(whole))
	}
}

func TestNewEventCostsAVeteranOnlyTheirLastPages(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	w := &world{TB: t}
	decode := func(i int, kind, fields string, args ...any) *events.Event {
		e, err := events.Decode(w.line("p", time.Duration(i)*time.Minute, kind, fields, args...), opening)
		w.must(err)
		return e
	}
	past := []*events.Event{
		decode(0, "quest_proposal", "'session':'s','proposal':'b','quests':[{'id':'q','type':'t'}]"),
		decode(1, "quest_accept", "'session':'s','quest':'q'"),
	}
	for i := range 20_000 {
		past = append(past, decode(2+i, "move", "'session':'s%d'", i/30))
	}
	var b book
	b.add(t, past)
	b.folded = 0
	b.add(t, []*events.Event{decode(30_000, "quest_submit", "'session':'last','quest':'q'")})
	if last := b.pages[len(b.pages)-1]; b.folded > 600 || !strings.Contains(last, "submitted") {
		t.Errorf("%d events were folded again, to give\n%s", b.folded, last)
	}
}

// configure logs a config in which one experiment has a start, an end and a pause, and some metrics read fields.
func (w *world) configure() {
	const (
		metrics = "metrics: {spent: {event: purchase, field: price, window: 55h}, m0: {aggregate: last}}\n"
		running = metrics + "experiments: [{id: e0, start: 2025-03-01T15:00:00Z, end: 2025-03-12, variants: [{name: a}, {name: b}]}]"
	)
	w.declare(-day, running)
	w.declare(60*time.Hour, metrics)
	w.declare(90*time.Hour, running)
}

// everything returns what the views say.
func (w *world) everything() map[string]string {
	results := map[string]string{}
	for _, view := range []string{"quest_offers", "sessions", "people", "assignments", "player_metrics", "survey_answers"} {
		results[view] = w.rows("SELECT * FROM " + view + " ORDER BY ALL")
	}
	return results
}

func TestFactsEqualARebuildAfterRepeatsLateEventsAndCrashes(t *testing.T) {
	t.Parallel()
	rng, w := rand.New(rand.NewPCG(3, 4)), newWorld(t)
	w.configure()
	var queues [][]*events.Event
	for i := range 24 {
		queue := w.messy(rng, fmt.Sprint("p", i), 100+rng.IntN(600))
		for range rng.IntN(3) / 2 * (1 + rng.IntN(2)) {
			// It may have been received before others that are stored ahead of it.
			alias, err := events.Decode(w.line(fmt.Sprint("p", i), 0, "alias", "'previous':'p%d'", rng.IntN(8)), opening.Add(time.Duration(rng.IntN(1000))*time.Second))
			w.must(err)
			queue = slices.Insert(queue, rng.IntN(len(queue)), alias)
		}
		queues = append(queues, queue)
	}
	for left := size(2, 6); left > 0; left-- {
		for i, queue := range queues {
			n := min(len(queue)*(1+rng.IntN(2))/left, len(queue))
			for _, e := range queue[:n] {
				w.append(e)
			}
			queues[i] = queue[n:]
		}
		w.flush()
		// Two reducers race, and each is cut off at some point or runs to the end.
		var reducers sync.WaitGroup
		for range 2 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(rng.IntN(1<<(6+rng.IntN(6))))*time.Millisecond)
			reducers.Go(func() {
				defer cancel()
				_ = facts.Reduce(ctx, w.store)
			})
		}
		if reducers.Wait(); left%2 == 1 {
			w.reduce()
		}
	}
	got := w.everything()
	for _, table := range facts.Tables {
		w.must(w.store.Exec(t.Context(), "TRUNCATE TABLE "+table))
	}
	w.reduce()
	for view, want := range w.everything() {
		w.same(view, got[view], want)
	}
	w.selects("SELECT countIf(id != player) > 1 FROM people", "1")

	// The tallies and the offers must tell the same story.
	w.same("funnels", w.rows("SELECT quest, quest_type, board, shown, accepted, submitted, expired FROM quest_funnels ORDER BY ALL"), w.rows(`
		SELECT quest, quest_type, board, count(), countIf(fate != 'ignored'), countIf(fate = 'submitted'), countIf(fate = 'expired') FROM quest_offers GROUP BY ALL ORDER BY ALL`))
	for i := range 24 {
		w.send(fmt.Sprint("p", i), -1000*day, "assignment", "'experiment':'all','variant':'a'")
	}
	w.same("offers", w.rows("SELECT player, value FROM player_metrics WHERE experiment = 'all' AND metric = 'quests_accepted' AND value > 0 ORDER BY ALL"),
		w.rows("SELECT player, count() FROM quest_offers WHERE fate != 'ignored' GROUP BY ALL ORDER BY ALL"))
}

// The learner keeps a quest.History, and sees each event once, as it arrives.
func TestLearnerAndQuestOffersAgree(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	rng, w := rand.New(rand.NewPCG(5, 6)), newWorld(t)
	var want []string
	for i := range size(20, 60) {
		player := fmt.Sprint("p", i)
		var (
			learned quest.History
			boards  []*quest.Board
		)
		sent := w.messy(rng, player, 300)
		if slices.ContainsFunc(sent, func(e *events.Event) bool { return !e.Time.Equal(e.SentTime) }) {
			continue
		}
		for _, e := range sent {
			final, _ := learned.Add(quest.FromEvent(e), 0)
			boards = append(boards, final...)
			w.append(e)
		}
		for _, b := range append(boards, learned.Boards()...) {
			for _, offer := range b.Offers {
				if b.Status == quest.Seen {
					want = append(want, fmt.Sprint(player, " ", b.Time, " ", b.Proposal, " ", offer.Quest, " ", offer.Fate))
				}
			}
		}
	}
	slices.Sort(want)
	w.same("quest_offers", w.rows("SELECT concatWithSeparator(' ', player, toUnixTimestamp64Milli(time), proposal, quest, fate) FROM quest_offers ORDER BY 1"), strings.Join(want, " | "))
}
