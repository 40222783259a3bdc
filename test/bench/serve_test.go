package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/questlog/questlog/api/adminapi"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/ingest"
	"github.com/questlog/questlog/internal/lab/demo"
	"github.com/questlog/questlog/internal/lab/sim/storyplay"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/pipeline"
)

// timing is how long each of some calls took, and all of them together, in seconds.
type timing struct {
	calls []float64
	total float64
}

// add has clients make calls 0 to n-1 between them, each as soon as its last is answered.
func (t *timing) add(clients, n int, call func(i int)) {
	var next atomic.Int64
	var running sync.WaitGroup
	times, started := make([]float64, n), time.Now()
	for range clients {
		running.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				began := time.Now()
				call(i)
				times[i] = time.Since(began).Seconds()
			}
		})
	}
	running.Wait()
	t.calls, t.total = append(t.calls, times...), t.total+time.Since(started).Seconds()
}

func (t *timing) rate() float64 { return float64(len(t.calls)) / t.total }

func (t *timing) p99() float64 { return slices.Sorted(slices.Values(t.calls))[len(t.calls)*99/100] }

// drive times one run of calls.
func drive(clients, n int, call func(i int)) (rate, p99 float64) {
	var t timing
	t.add(clients, n, call)
	return t.rate(), t.p99()
}

func post(b *testing.B, r *apptest.Running, path string, body []byte) {
	response, err := r.Client().Post(r.URL+path, "application/json", bytes.NewReader(body))
	if err != nil {
		b.Error(err)
		return
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		answer, _ := io.ReadAll(response.Body)
		b.Errorf("%s: %s", path, answer)
	}
	_, _ = io.Copy(io.Discard, response.Body)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// rounds is how often the two sides take turns in one run. The median of their ratios is reported.
const rounds = 3

// BenchmarkCollect sends the same batches of 100 events over HTTP, and with kafka-go's Writer. No consumer runs.
func BenchmarkCollect(b *testing.B) {
	const clients, batches = 32, 3000
	stack := embeddedtest.Start(b)
	r := apptest.StartOn(b, stack, apptest.Config(b, ""), func(p *app.Process) error {
		p.Router.Handle("POST /v1/events", ingest.New(p.Log, p.Store, p.Config, p.Metrics, p.Logger).Collect)
		return nil
	})
	bodies, messages, n := make([][]byte, batches), make([][]kafka.Message, batches), 0
	for player, data := range Telemetry(100*batches, 20_000) {
		bodies[n/100] = append(append(bodies[n/100], data...), '\n')
		messages[n/100] = append(messages[n/100], kafka.Message{Key: []byte(player), Value: data})
		n++
	}
	writer := &kafka.Writer{
		Addr: kafka.TCP(stack.Kafka.Brokers...), Topic: stack.Log.Events.Name, Balancer: kafka.Murmur2Balancer{},
		RequiredAcks: kafka.RequireAll, BatchSize: 2000, BatchTimeout: time.Millisecond, Compression: kafka.Snappy,
	}
	defer writer.Close()
	for b.Loop() {
		var rates, ratios []float64
		for range rounds {
			floor, _ := drive(clients, batches, func(i int) {
				if err := writer.WriteMessages(b.Context(), messages[i]...); err != nil {
					b.Error(err)
				}
			})
			ours, _ := drive(clients, batches, func(i int) { post(b, r, "/v1/events", bodies[i]) })
			rates, ratios = append(rates, 100*ours), append(ratios, ours/floor)
		}
		b.ReportMetric(median(rates), "events/s")
		b.ReportMetric(median(ratios), "x-kafka-go")
	}
}

// BenchmarkProposals has 64 clients ask for boards from 1,000 quests, with ids and context, and call a handler that only
// appends a record of a board's size through the same producer, to a broker of its own.
// The sides take turns, and each one's p99 is of all its calls.
func BenchmarkProposals(b *testing.B) {
	const clients, turns, calls, players = 64, 4, 15_000, 10_000
	cfg := apptest.Config(b, "quests: "+largeCatalog(b)+"\nstories: [anchorhead.yaml]\nexperiments: [{id: x, variants: [{name: a, director: cmab}, {name: b}]}]")
	stack := embeddedtest.Start(b)
	traces := storeTraces(b, stack, cfg.Stories)
	learner := learnerOf(b, stack, cfg, players, players/10)
	record := bytes.Repeat([]byte("x"), 450)
	bare := apptest.StartOn(b, embeddedtest.Start(b), cfg, func(p *app.Process) error {
		p.Router.Handle("POST /v1/proposals", func(w http.ResponseWriter, r *http.Request) error {
			body, err := io.ReadAll(r.Body)
			if err == nil {
				err = p.Log.Append(r.Context(), pipeline.Valid(string(body), record))
			}
			if err != nil {
				return err
			}
			return httpapi.JSON(w, "ok")
		})
		return nil
	})
	ask := func(r *apptest.Running) func(int) {
		return func(i int) { askBoard(b, r, i*scatter%players) }
	}
	compare := func(suffix string) {
		var floor, ours timing
		for range turns {
			// The floor is not to pay for the teaching and the garbage that the learner has left.
			apptest.Get[adminapi.Qualities](learner, "/v1/quests")
			runtime.GC()
			floor.add(clients, calls, ask(bare))
			ours.add(clients, calls, ask(learner))
		}
		b.ReportMetric(ours.rate(), "boards/s"+suffix)
		b.ReportMetric(1000*ours.p99(), "p99-ms"+suffix)
		b.ReportMetric(1000*floor.p99(), "floor-p99-ms"+suffix)
		b.ReportMetric(ours.p99()/floor.p99(), "x-p99"+suffix)
	}
	for b.Loop() {
		drive(clients, players, ask(bare))
		drive(clients, players, ask(learner))
		compare("")
		ctx, stop := context.WithCancel(b.Context())
		var training sync.WaitGroup
		training.Go(func() {
			for ctx.Err() == nil {
				traces(ctx)
			}
		})
		compare("-training")
		stop()
		training.Wait()
	}
}

// largeCatalog returns the path of a catalog of 1,000 quests, a tenth of them with a rule.
func largeCatalog(b *testing.B) string {
	rows := []byte("id,type,title,tags.zone,tags.difficulty,rewards,when\n")
	for i := range 1000 {
		when := ""
		if i%10 == 0 {
			when = fmt.Sprint("context.level >= ", 1+i/10%20)
		}
		rows = fmt.Appendf(rows, "q%d,type-%d,A quest,zone-%d,grade-%d,item-%d:5,%s\n", i, i%8, i%13, i%3, i%29, when)
	}
	path := filepath.Join(b.TempDir(), "quests.csv")
	if err := os.WriteFile(path, rows, 0o600); err != nil {
		b.Fatal(err)
	}
	return path
}

// storeTraces stores scripted players' traces, and returns a function that trains on them as the learner would.
func storeTraces(b *testing.B, stack *embeddedtest.Stack, stories []config.Story) func(context.Context) {
	story, err := storyfile.Find(demo.Story, stories)
	if err != nil {
		b.Fatal(err)
	}
	r, rng := apptest.StartOn(b, stack, apptest.Config(b, ""), app.Ingest), rand.New(rand.NewPCG(1, 1))
	for _, player := range storyplay.Population(story, "reader", 60, rng) {
		body, _ := json.Marshal(player.Events(story, player.ID, time.Now().Add(-time.Hour), rng))
		post(b, r, "/v1/events", body)
	}
	if err := errors.Join(stack.Log.Settle(b.Context(), pipeline.IngestGroup), r.Stop()); err != nil {
		b.Fatal(err)
	}
	t := trainer.NewService(stack.Log, stack.Store, r.Config, r.Logger).Trainer
	return func(ctx context.Context) {
		if _, err := t.TrainNow(ctx, story, trainer.Manual, trainer.Routine()); err != nil && ctx.Err() == nil {
			b.Error(err)
		}
	}
}
