package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/questlog/questlog/api/adminapi"
)

var writeSealed = flag.String("write-sealed", "", "write sealed rows to this new .sql under testdata/sealed; never replace one that was released")

const sealedConfig = playtest + "metrics: {spent: {event: purchase, field: price, where: 'event.shop.name == \"inn\" && event.paid'}}\n"

// TestSealedRowsOfEveryVersionRebuildAsTheirEventsDo loads each file in testdata/sealed, which has all that was left of sealedEvents.
func TestSealedRowsOfEveryVersionRebuildAsTheirEventsDo(t *testing.T) {
	t.Parallel()
	if *writeSealed != "" {
		makeSealedFixture(t, *writeSealed)
	}
	want := rebuilt(t, importSealedEvents(t, sealedConfig))
	// By hand: 40 of the 160 prices are at the inn, and of those the 20 that were paid are 0.25 more than 0, 8, ... 152.
	if !strings.Contains(want.Views, "veteran\tspent\t1525\n") || want.Players["veteran"].Boards != 160 {
		t.Fatalf("the events themselves give %+v", want)
	}
	fixtures, _ := filepath.Glob("testdata/sealed/*.sql")
	if len(fixtures) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, fixture := range fixtures {
		inserts, err := os.ReadFile(fixture)
		must(t, err)
		dir := project(t, sealedConfig)
		for insert := range strings.Lines(string(inserts)) {
			questlog(t, dir, "sql", insert)
		}
		if diff := cmp.Diff(want, rebuilt(t, dir), cmp.FilterPath(isEstimate, cmp.Ignore())); diff != "" {
			t.Errorf("%s: %s", fixture, diff)
		}
	}
}

// isEstimate picks out what also depends on the population's model, which is fitted in the background.
func isEstimate(path cmp.Path) bool {
	return slices.Contains([]string{".Mean", ".Low", ".High"}, path.Last().String())
}

type learned struct {
	Views   string
	Players map[string]adminapi.Player
}

func rebuilt(t *testing.T, dir string) learned {
	questlog(t, dir, "rebuild")
	up := spawn(t, dir, nil, "questlog", "up", "--listen", "127.0.0.1:0", "--kafka-port", port(t), "--clickhouse-port", port(t))
	defer up.stop()
	url, all := up.await(`"url": "([^"]+)"`), learned{Players: map[string]adminapi.Player{}}
	for _, id := range []string{"veteran", "newcomer"} {
		all.Players[id] = get[adminapi.Player](t, url+"/v1/players/"+id)
	}
	for _, rows := range []string{"* FROM quest_offers", "* FROM sessions", "* FROM feedback", "player, variant, assigned_at FROM assignments", "player, metric, value FROM player_metrics"} {
		all.Views += questlog(t, dir, "sql", "SELECT "+rows+" ORDER BY ALL") + "\n"
	}
	return all
}

// sealedEvents has a player with enough boards to fill each part of a director's state, and one with too few for a checkpoint. It must never change.
func sealedEvents() string {
	var lines strings.Builder
	for player, boards := range map[string]int{"veteran": 160, "newcomer": 2} {
		n, at := 0, time.Date(2025, 3, 1, 12, 0, 0, 0, time.UTC)
		add := func(fields string, args ...any) {
			n, at = n+1, at.Add(7001*time.Millisecond)
			fmt.Fprintf(&lines, `{"id":%d,"player":%q,"time":%q,"_received_at":"2025-06-01T00:00:00Z","session":"s%d","type":%s}`+"\n",
				n, player, at.Format(time.RFC3339Nano), at.YearDay(), fmt.Sprintf(fields, args...))
		}
		add(`"assignment","experiment":"x","variant":"b","context":{"platform":"pc"}`)
		add(`"player_profile","traits":{"bold":0.75}`)
		for i := range boards {
			if i%40 == 0 {
				at = at.AddDate(0, 0, 12)
				add(`"session_start","context":{"platform":"pc","level":%d}`, i)
			}
			add(`"quest_proposal","proposal":"b%d","director":"cmab","propensity":%v,"quests":[{"id":"kill-0%d","type":"kill"},{"id":"craft-01","type":"craft"}]`, i, 1/float64(2+i%7), 1+i%3)
			add(`"purchase","price":%d.25,"paid":%t,"shop":{"name":%q}`, i, i%8 == 0, []string{"inn", "forge", "mill", "dock"}[i%4])
			add(`"quest_accept","quest":"kill-0%d"`, 1+i%3)
			if i < boards-1 {
				add(`"%s","quest":"kill-0%d"`, []string{"quest_submit", "quest_abandon"}[i%5/4], 1+i%3)
			}
		}
		add(`"feedback","text":"très bien"`)
	}
	return lines.String()
}

func importSealedEvents(t *testing.T, config string) (dir string) {
	dir = project(t, config)
	must(t, os.WriteFile(filepath.Join(dir, "events.jsonl"), []byte(sealedEvents()), 0o600))
	questlog(t, dir, "import", "events.jsonl")
	return dir
}

func makeSealedFixture(t *testing.T, name string) {
	dir := importSealedEvents(t, sealedConfig+"keep_events: 30d\n")
	questlog(t, dir, "expire", "--now")
	inserts := questlog(t, dir, "sql", `SELECT concat('INSERT INTO sealed_facts (player, day, types, version, events) VALUES ',
			arrayStringConcat(groupArray(format('($${}$$, {}, {}, {}, unhex($${}$$))', player, day, arrayMap(t -> t::String, types), version, hex(events))), ', ')) FROM sealed_facts FINAL`) +
		"\n" + questlog(t, dir, "sql", `SELECT concat('INSERT INTO sealed_players (player, version, last_offset, last_received, state) VALUES ',
			arrayStringConcat(groupArray(format('($${}$$, {}, {}, $${}$$, unhex($${}$$))', player, version, last_offset, last_received, hex(state))), ', ')) FROM sealed_players FINAL`)
	inserts = strings.NewReplacer("$$", "'", `\'`, "'").Replace(inserts)
	must(t, os.WriteFile(filepath.Join("testdata/sealed", name), []byte(inserts+"\n"), 0o600))
}
