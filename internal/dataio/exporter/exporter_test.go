package exporter_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/dataio/exporter"
	"github.com/questlog/questlog/internal/dataio/importer"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/shareddata"
)

func TestMain(m *testing.M) { embeddedtest.Main(m) }

// played has a late event, a copy, a wrong clock, line breaks and fields of its own.
const played = `[
{"id":"b","type":"session_end","time":"2020-01-02T10:00:00.25+02:00","player":"p","session":"s"},
{"id":"a","type":"session_start","time":1577836800,"player":"p","session":"s"},
{"id":"a","type":"session_start","time":1577836800,"player":"p","session":"copy"},
{"id":76561197960287931,"type":"loot","time":"2020-01-03 00:00:00","sent_at":"2020-01-03 00:01:00","player":"it's \"q\"",
 "bag":{"gold":1.50,
  "serial":18446744073709551617},"note":"<b>\n\u00e9"}
]`

func source(t *testing.T) *apptest.Running {
	t.Helper()
	r := apptest.Start(t, "quests: quests.csv\nstaff: [dev-1]")
	if got := apptest.Post[struct{ Accepted int }](r, "/v1/events", played); got.Accepted != 4 {
		t.Fatalf("accepted %d events", got.Accepted)
	}
	r.Settle()
	return r
}

func export(t *testing.T, r *apptest.Running, filter exporter.Filter) string {
	t.Helper()
	var out strings.Builder
	if count, err := exporter.Export(t.Context(), r.Store, filter, &out); err != nil || count != strings.Count(out.String(), "\n") {
		t.Fatalf("counted %d events in %q: %v", count, out.String(), err)
	}
	return out.String()
}

func TestImportReadsAnExportBackWhole(t *testing.T) {
	from := source(t)
	to := apptest.StartOn(t, embeddedtest.Start(t), apptest.Config(t, "quests: quests.csv"), app.Ingest, app.Learner)
	im := importer.Importer{Log: to.Log, Store: to.Store}
	file := export(t, from, exporter.Filter{})
	if got, err := im.Import(t.Context(), "export", strings.NewReader(file)); err != nil || got.Sent != strings.Count(file, "\n") {
		t.Fatalf("got %+v, %v", got, err)
	}
	to.Settle()
	// Each log also has the revisions of its own config.
	const everything = `SELECT toString(groupArray((id, type, player, session, time, sent_time, received_at, replaceAll(extra, '\n', ' '))))
		FROM (SELECT * FROM event_log FINAL WHERE type != 'questlog.revision' ORDER BY player, offset)`
	want := embeddedtest.Value[string](t, from.Store, everything)
	if got := embeddedtest.Value[string](t, to.Store, everything); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if !strings.Contains(file, "18446744073709551617") || !strings.Contains(file, "dev-1") {
		t.Errorf("a field of the game's or the config is missing from %s", file)
	}
}

func TestMovedPlayerKeepsTheirDirectorState(t *testing.T) {
	played, err := os.ReadFile(shareddata.Path(t, "farmquest/events.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	// Reversed, so that the log's order is not the order of time.
	lines := slices.Collect(strings.Lines(string(played)))
	slices.Reverse(lines)
	file := strings.Join(lines, "")
	var states [2][]string
	for i := range states {
		r := apptest.Start(t, "quests: quests.csv")
		im := importer.Importer{Log: r.Log, Store: r.Store}
		if _, err := im.Import(t.Context(), "file", strings.NewReader(file)); err != nil {
			t.Fatal(err)
		}
		r.Settle()
		// What is learned of the population follows the order of arrival, until it is fitted again.
		if _, err := r.Rebuild(t.Context()); err != nil {
			t.Fatal(err)
		}
		r.Settle()
		for player := 1; player <= 33; player++ {
			states[i] = append(states[i], string(apptest.Get[json.RawMessage](r, fmt.Sprintf("/v1/players/p%02d", player))))
		}
		file = export(t, r, exporter.Filter{})
	}
	for i, before := range states[0] {
		if after := states[1][i]; after != before {
			t.Errorf("before %s\nafter  %s", before, after)
		}
	}
}

func TestFilters(t *testing.T) {
	r := source(t)
	day := func(n int) time.Time { return time.Date(2020, 1, n, 0, 0, 0, 0, time.UTC) }
	for _, c := range []struct {
		filter exporter.Filter
		want   []string
	}{
		{exporter.Filter{Players: []string{"p"}}, []string{"session_end", "session_start"}},
		{exporter.Filter{Players: []string{`it's "q"`}}, []string{"loot"}},
		{exporter.Filter{From: day(1), To: day(2)}, []string{"session_start"}},
		{exporter.Filter{To: day(1)}, nil},
		{exporter.Filter{From: time.Now().Add(time.Hour)}, []string{"questlog.revision", "questlog.revision", "questlog.config"}},
	} {
		var got []string
		for line := range strings.Lines(export(t, r, c.filter)) {
			got = append(got, gjson.Get(line, "type").Str)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q, want %q", c.filter, got, c.want)
		}
	}
}
