package web_test

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"html"
	"math"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/internal/web"
)

var pages = []string{"/", "/explore", "/experiments", "/quests", "/player", "/story", "/board"}

func get(t *testing.T, r *apptest.Running, path string) string {
	t.Helper()
	status, body := r.Do(http.MethodGet, path, nil)
	if status != http.StatusOK {
		t.Fatalf("GET %s: status %d: %s", path, status, body)
	}
	return string(body)
}

// script gathers events, a second apart from its start.
type script struct {
	start  time.Time
	drafts []events.Draft
}

var firstDay = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

// sent numbers events, so that no two scripts share an id.
var sent atomic.Int64

func (s *script) add(player string, kind events.Type, d events.Draft) {
	d.ID, d.Player, d.Type = fmt.Sprint("e", sent.Add(1)), player, kind
	d.Time = cmp.Or(d.Time, cmp.Or(s.start, firstDay).Add(time.Duration(len(s.drafts))*time.Second))
	s.drafts = append(s.drafts, d)
}

func (s *script) metric(player, name string, value float64, session string) {
	s.add(player, events.Metric, events.Draft{Name: name, Value: json.RawMessage(fmt.Sprint(value)), Session: session})
}

// offer shows a player one quest, and then has them do some things with it.
func (s *script) offer(player string, quest events.Offer, then ...events.Type) {
	s.add(player, events.QuestProposal, events.Draft{Proposal: fmt.Sprint("b", len(s.drafts)), Quests: []events.Offer{quest}})
	for _, kind := range then {
		s.add(player, kind, events.Draft{Quest: quest.ID})
	}
}

func (s *script) send(t *testing.T, r *apptest.Running) {
	t.Helper()
	body, err := json.Marshal(s.drafts)
	if err != nil {
		t.Fatal(err)
	}
	if receipt := apptest.Post[api.Receipt](r, "/v1/events", string(body)); len(receipt.Rejected) > 0 {
		t.Fatal(receipt.Rejected)
	}
	r.Settle()
}

func download(t *testing.T, r *apptest.Running, path string) [][]string {
	t.Helper()
	body, marked := bytes.CutPrefix([]byte(get(t, r, path)), []byte("\uFEFF"))
	records, err := csv.NewReader(bytes.NewReader(body)).ReadAll()
	if err != nil || !marked {
		t.Fatalf("%s: %v; has a byte-order mark: %t", path, err, marked)
	}
	return records
}

// rows returns a CSV file's rows by column name.
func rows(t *testing.T, r *apptest.Running, path string) (found []map[string]string) {
	t.Helper()
	records := download(t, r, path)
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		found = append(found, row)
	}
	return found
}

func equals(t *testing.T, what, got string, want float64) {
	t.Helper()
	if value, err := strconv.ParseFloat(got, 64); err != nil || math.Abs(value-want) > 1e-9 {
		t.Errorf("%s is %q, want %v", what, got, want)
	}
}

var csvLink = regexp.MustCompile(`href="(\?[^"]*)" download`)

func unescaped(pattern *regexp.Regexp, page string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(page, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

// downloads returns the addresses of a page's CSV files.
func downloads(t *testing.T, r *apptest.Running, path string) (paths []string) {
	t.Helper()
	address, _ := url.Parse(path)
	for _, query := range unescaped(csvLink, get(t, r, path)) {
		paths = append(paths, address.Path+query)
	}
	return paths
}

// mail writes a report as a file, and returns its address.
func mail(t *testing.T, r *apptest.Running, experiment string) string {
	t.Helper()
	result, err := r.Reports().Report(t.Context(), nil, experiment, report.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	if err := web.WriteReport(result, &file); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(path, file.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return "file://" + path
}
