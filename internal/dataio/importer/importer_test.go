package importer_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/dataio/importer"
	"github.com/questlog/questlog/internal/dataio/playertable"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/privacy"
	"github.com/questlog/questlog/internal/shareddata"
	"github.com/questlog/questlog/pipeline"
)

func TestMain(m *testing.M) { embeddedtest.Main(m) }

// studio is a running Questlog, and the refusals of the latest import.
type studio struct {
	*apptest.Running
	t        *testing.T
	refusals []string
}

func start(t *testing.T) *studio {
	t.Parallel()
	return &studio{Running: apptest.Start(t, "quests: quests.csv"), t: t}
}

func (s *studio) try(text string, players *playertable.Options) (importer.Summary, error) {
	s.refusals = nil
	im := importer.Importer{Log: s.Log, Store: s.Store, Players: players, OnReject: func(source, reason string) {
		s.refusals = append(s.refusals, source+": "+reason)
	}}
	defer s.Settle()
	return im.Import(s.t.Context(), "file", strings.NewReader(text))
}

func (s *studio) load(text string, players *playertable.Options) importer.Summary {
	s.t.Helper()
	summary, err := s.try(text, players)
	if err != nil {
		s.t.Fatal(err)
	}
	return summary
}

// expect compares the first column of a query's rows, as text.
func (s *studio) expect(query string, want ...string) {
	s.t.Helper()
	got := embeddedtest.Value[string](s.t, s.Store, "SELECT arrayStringConcat(groupArray(toString(tuple(*).1)), '\\n') FROM ("+query+")")
	if got != strings.Join(want, "\n") {
		s.t.Errorf("%s\ngot:\n%s\nwant:\n%s", query, got, strings.Join(want, "\n"))
	}
}

func (s *studio) expectRefusals(starts ...string) {
	s.t.Helper()
	ok := len(s.refusals) == len(starts)
	for i := 0; ok && i < len(starts); i++ {
		ok = strings.HasPrefix(s.refusals[i], starts[i])
	}
	if !ok {
		s.t.Errorf("refusals:\n%s\nwant:\n%s", strings.Join(s.refusals, "\n"), strings.Join(starts, "\n"))
	}
}

func (s *studio) expectNote(summary importer.Summary, want string) {
	s.t.Helper()
	if notes := strings.Join(summary.Notes, "\n"); !strings.Contains(notes, want) {
		s.t.Errorf("notes:\n%s\nwant: %s", notes, want)
	}
}

func TestSameFileImportedTwiceLeavesStateUnchanged(t *testing.T) {
	data, err := os.ReadFile(shareddata.Path(t, "farmquest/first_sessions.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	s := start(t)
	boards := 0
	for line := range strings.Lines(string(data)) {
		if strings.Contains(line, `"player":"p01"`) && strings.Contains(line, `"quest_proposal"`) {
			boards++
		}
	}
	for range 2 {
		s.load(string(data), nil)
		s.expect("SELECT count() FROM events", fmt.Sprint(strings.Count(string(data), "\n")))
		if got := apptest.Get[struct{ Boards int }](s.Running, "/v1/players/p01"); got.Boards != boards {
			t.Errorf("the learner has %d boards, and the file %d", got.Boards, boards)
		}
	}
}

func TestBadLinesAreNamedAndKeptOnceAndGoodOnesStored(t *testing.T) {
	s := start(t)
	text := `{"id":"1","type":"session_start","time":1800000000,"player":"p"}
{"id":"2","type":
{"id":"3","type":"feedback","time":1800000000,"player":"p","text":"` + "\xff" + `"}

{"id":"4","type":"feedback","time":1800000000,"player":"p","text":"` + strings.Repeat("x", 2<<20) + `"}
{"id":"5","type":"session_end","time":1800000060,"player":"p"}`
	for range 2 {
		if got := s.load(text, nil); got.Sent != 2 || got.Rejected != 3 {
			t.Errorf("got %+v", got)
		}
		s.expectRefusals("file:2: the event is not valid JSON", "file:3: the text is not UTF-8: save the file as UTF-8, or name its encoding", "file:5: the record is 2097")
		s.expect("SELECT id FROM events ORDER BY id", "1", "5")
		s.expect("SELECT source FROM rejects ORDER BY source", "file:2", "file:3", "file:5")
	}
}

func TestImportWaitsOutABrokerRestart(t *testing.T) {
	t.Parallel()
	broker := embeddedtest.StartBroker(t)
	stack := embeddedtest.Connect(t, broker.Config(), embeddedtest.ClickHouse(t))
	restart := sync.OnceFunc(broker.Start) // when the first append has failed
	log, err := pipeline.OpenLog(t.Context(), broker.Config(), embeddedtest.Logger(t).WithOptions(zap.Hooks(func(entry zapcore.Entry) error {
		if strings.Contains(entry.Message, "to acknowledge") {
			restart()
		}
		return nil
	})))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	im := importer.Importer{Log: log, Store: stack.Store, OnRead: func(string, int64, int64) { broker.Stop() }}
	got, err := im.Import(t.Context(), "file", strings.NewReader(`{"id":"1","type":"x","time":1800000000,"player":"p"}`))
	if err != nil || got.Sent != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAgeOfAFileIsNotTakenForClockSkew(t *testing.T) {
	s := start(t)
	s.load(`{"id":"1","type":"x","time":"2020-01-01T10:00:00Z","Sent_At":"2020-01-01T10:05:00Z","player":"p"}
{"id":"2","type":"x","time":"2020-01-01T10:00:00Z","sent_at":1577873100,"_received_at":"2020-01-01T13:05:00Z","player":"p"}`, nil)
	s.load("id,type,time,player,sent at\n3,x,2020-01-01 10:00,p,2020-01-01 10:05\n", nil)
	s.expect("SELECT time FROM events ORDER BY id", "2020-01-01 10:00:00.000", "2020-01-01 13:00:00.000", "2020-01-01 10:00:00.000")
}

func TestSentAtThatCannotBeRightDatesNothing(t *testing.T) {
	s := start(t)
	s.load(`{"id":"1","type":"x","time":"2020-01-01T10:00:00Z","sent_at":0,"player":"p"}
{"id":"2","type":"x","time":"2563-01-01T10:00:00Z","sent_at":"2563-01-01T10:00:05Z","player":"p"}`, nil)
	s.expectRefusals(`file:2: "time" is`)
	s.expect("SELECT concat(toString(time), ' ', toString(received_at > time)) FROM events", "2020-01-01 10:00:00.000 1")
}

func TestOldFilesDoNotBringBackAForgottenPlayer(t *testing.T) {
	s := start(t)
	old := fmt.Sprintf(`{"id":"0","type":"x","time":%d,"player":"gone"}`+"\n"+`{"user":"gone"}`, time.Now().AddDate(0, 0, 400).Unix())
	s.load(old, nil)
	if _, err := s.People().Forget(t.Context(), privacy.Request{Player: "gone"}); err != nil {
		t.Fatal(err)
	}
	if got := s.load(old, nil); got.Forgotten != 2 {
		t.Errorf("got %+v", got)
	}
	s.load(`{"id":"1","type":"x","time":1600000000,"player":"gone"}`+"\n"+`{"id":"2","player":"gone"}`, nil)
	if got := s.load("user,group\ngone,a\nhere,a\n", players); got.Forgotten != 1 {
		t.Errorf("got %+v", got)
	}
	s.expect("SELECT player FROM events UNION ALL SELECT player FROM rejects", "here")

	s.load(`{"id":"c","type":"questlog.config","time":1600000000,"player":"questlog","version":1,"staff":["gone","here"]}`, nil)
	if concealed, err := s.Log.ConcealedRecords(t.Context()); err != nil || len(concealed) > 0 {
		t.Errorf("an old config took the player into the log: %v", err)
	}
	s.expect("SELECT staff[2] FROM configs WHERE startsWith(staff[1], 'forgotten:')", "here")
}

func TestEventsThatShareAnIdentityAreCounted(t *testing.T) {
	s := start(t)
	got := s.load(`id,type,time,player
77,x,2027-01-09 10:00,p
77,x,2027-01-09 10:00,q
77,x,2027-01-09 10:01,p
77,y,2027-01-09 10:00,p
`, nil)
	s.expectNote(got, "at least 1, such as lines 2 and 5")
	s.expect("SELECT count() FROM events", "3")
}

func TestRefusalOfAFileSaysWhichFlagMendsIt(t *testing.T) {
	s := start(t)
	for text, want := range map[string]string{
		"": "the file is empty", "[]": "no records", "type,time,player\n": "no records", "userid,version\n1,a\n": "pass --experiment",
		"type,time,player\nx,01/02/2027,p\n":            "pass --dates",
		"type,time,player\nx,2027-01-09,Pawe\xb3\n":     "--encoding",
		strings.Repeat(`{"arrival_ts":1,"data":{}}`, 5): "--from-format gameanalytics",
	} {
		if _, err := s.try(text, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	if _, err := s.try("user;group;gold\n1;a;1.234\n", players); err == nil || !strings.Contains(err.Error(), "pass --decimal") {
		t.Errorf("got %v", err)
	}
	s.expect("SELECT (SELECT count() FROM events) + (SELECT count() FROM rejects)", "0")
}

func TestRejectOfAFolderNamesItsFile(t *testing.T) {
	s := start(t)
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "day.json"), []byte(`{"type":"x","time":"01/03/2027","player":"p"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	folder, err := os.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	if _, err := (&importer.Importer{Log: s.Log, Store: s.Store}).Import(t.Context(), "logs", folder); err != nil {
		t.Fatal(err)
	}
	s.Settle()
	s.expect("SELECT source FROM rejects WHERE reason LIKE '%pass --dates%'", "logs/day.json:1")
}

func TestAnotherDeploymentsRevisionsAndKeysAreLeftOut(t *testing.T) {
	s := start(t)
	own, err := pipeline.NewJournalEntry(events.Revision, time.Now(), struct{}{})
	if err = errors.Join(err, s.Log.PostJournal(t.Context(), own)); err != nil {
		t.Fatal(err)
	}
	summary := s.load(`{"id":"theirs-1","type":"questlog.revision","player":"questlog","time":"2026-03-01T10:00:00Z","journal":{}}
{"id":"theirs-2","type":"questlog.access","player":"questlog","time":"2026-03-01T10:00:00Z","journal":{}}
{"id":"theirs-3","type":"loot","player":"p1","time":"2026-03-01T10:00:00Z"}`, nil)
	s.expect("SELECT id FROM event_log WHERE startsWith(id, 'theirs')", "theirs-3")
	s.expectNote(summary, "the config here stays as it is")
	s.expectNote(summary, "keys were left out")
}
