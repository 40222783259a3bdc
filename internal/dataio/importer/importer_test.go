package importer_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/dataio/importer"
	"github.com/questlog/questlog/internal/dataio/table"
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

func (s *studio) try(text string, opts importer.Options) (importer.Summary, error) {
	s.refusals = nil
	im := importer.Importer{Log: s.Log, Store: s.Store, Options: opts, OnReject: func(source, reason string) {
		s.refusals = append(s.refusals, source+": "+reason)
	}}
	defer s.Settle()
	return im.Import(s.t.Context(), "file", strings.NewReader(text))
}

func (s *studio) load(text string, opts importer.Options) importer.Summary {
	s.t.Helper()
	summary, err := s.try(text, opts)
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
		s.load(string(data), importer.Options{})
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
		if got := s.load(text, importer.Options{}); got.Sent != 2 || got.Rejected != 3 {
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
{"id":"2","type":"x","time":"2020-01-01T10:00:00Z","sent_at":1577873100,"_received_at":"2020-01-01T13:05:00Z","player":"p"}`, importer.Options{})
	s.load("id,type,time,player,sent at\n3,x,2020-01-01 10:00,p,2020-01-01 10:05\n", importer.Options{})
	s.expect("SELECT time FROM events ORDER BY id", "2020-01-01 10:00:00.000", "2020-01-01 13:00:00.000", "2020-01-01 10:00:00.000")
}

func TestSentAtThatCannotBeRightDatesNothing(t *testing.T) {
	s := start(t)
	s.load(`{"id":"1","type":"x","time":"2020-01-01T10:00:00Z","sent_at":0,"player":"p"}
{"id":"2","type":"x","time":"2563-01-01T10:00:00Z","sent_at":"2563-01-01T10:00:05Z","player":"p"}`, importer.Options{})
	s.expectRefusals(`file:2: "time" is`)
	s.expect("SELECT concat(toString(time), ' ', toString(received_at > time)) FROM events", "2020-01-01 10:00:00.000 1")
}

func TestFieldsOfOtherNamesAreMapped(t *testing.T) {
	s := start(t)
	s.load(`[{"event":"level_up","ts":1800000000,"props":{"uid":76561197960287931},"id":"1","ip":"10.0.0.1"}]`, importer.Options{
		Map: map[string]string{"type": "event", "time": "ts", "player": "props.uid"}, Ignore: []string{"ip", "props"},
	})
	s.load("User ID,When,Question,Answer,Player\n7,2027-01-15 08:00,fun,4,human\n", importer.Options{
		Map: map[string]string{"player": "user_id", "time": "when", "value": "answer"}, Set: map[string]string{"type": "survey_response"},
	})
	s.expect("SELECT concatWithSeparator(' ', player, type, toString(time), extra) FROM events ORDER BY player",
		`7 survey_response 2027-01-15 08:00:00.000 {"original_player":"human","question":"fun","value":4}`,
		`76561197960287931 level_up 2027-01-15 08:00:00.000 {}`)
}

func TestTableCellsBecomeTheFieldsOfEachType(t *testing.T) {
	s := start(t)
	s.load(`id;type;time;player;proposal;quests;name;value;traits.bold;build;level;extra
1;quest_proposal;31.01.2027 18:04;116.0;b1;wolves:kill|well:build;;;;1.10;3;
2;Quest Proposal;01.02.2027 18:04;116;b2;[{'id': 'a', 'type': 'kill'}];NULL;NA;;;;
3;metric;01.02.2027 18:05;116;;;spend;1.234;;;;"{""shop"": 2}"
4;metric;01.02.2027 18:06;116;;;paid;WAHR;;;;
5;player_profile;01.02.2027 18:07;116;;;;;45,5%;;;
`, importer.Options{})
	s.expectRefusals()
	s.expect("SELECT concatWithSeparator(' ', player, toString(toDate(time)), extra) FROM events ORDER BY id",
		`116 2027-01-31 {"build":"1.10","level":3,"proposal":"b1","quests":[{"id":"wolves","type":"kill"},{"id":"well","type":"build"}]}`,
		`116 2027-02-01 {"proposal":"b2","quests":[{"id":"a","type":"kill"}]}`,
		`116 2027-02-01 {"name":"spend","shop":2,"value":1234}`,
		`116 2027-02-01 {"name":"paid","value":true}`,
		`116 2027-02-01 {"traits":{"bold":0.455}}`)
	s.expect("SELECT type FROM events WHERE id = '2'", "quest_proposal")
}

func TestRowsWithNoIDKeepTheirIdentityHoweverTheyAreSaved(t *testing.T) {
	s := start(t)
	s.load(`type,time,player,name,value,zone
metric,2027-01-31T18:04:00Z,p,spend,1234.5,2.50
metric,2027-01-31T18:04:00Z,p,spend,1234.5,2.50
`, importer.Options{})
	// printf 'v1{"name":"spend","player":"p","time":"2027-01-31T18:04:00Z","type":"metric","value":1234.5,"zone":2.5}' | sha256sum
	const id = "row-3a10676997d548760a8b"
	s.expect("SELECT id FROM events ORDER BY id", id+"-1", id+"-2")

	// A later export: other spellings, another order, and a new row that makes zone a column of text.
	s.load(`Zone;Value;Name;Player;Time;Type;Note
cave;1;spend;q;31.01.2027 19:00;metric;
2,5;1.234,50;spend;p;31.01.2027 18:04;METRIC;
2,5;1.234,50;spend;p;31.01.2027 18:04;metric;
`, importer.Options{})
	s.expect("SELECT player FROM events ORDER BY player", "p", "p", "q")
}

func TestAmbiguousCellsAreRefusedWithRowAndColumn(t *testing.T) {
	s := start(t)
	const dates = "type,time,player\nx,01/02/2027,p\nx,03/02/2027,p\n"
	_, err := s.try(dates, importer.Options{})
	if want := `file: row 2, column "time": "01/02/2027" could be day first or month first`; err == nil ||
		!strings.HasPrefix(err.Error(), want) || !strings.Contains(err.Error(), "--dates") {
		t.Errorf("got %v", err)
	}
	s.expect("SELECT (SELECT count() FROM events) + (SELECT count() FROM rejects)", "0")
	s.load(dates, importer.Options{Dates: table.DayFirst})

	s.load(`type,time,player,name,value
x,2027-03-01,p,,
x,01/02/2027,p,,
metric,2027-03-02,p,spend,"1,234"
x,2027-03-03,1.23E+17,,
metric,2027-03-04,p,spend,1,5
`, importer.Options{})
	s.expectRefusals(`file:3: row 3, column "time"`, `file:4: row 4, column "value"`, `file:5: row 5, column "player"`, `file:6: row 6: cell 6`)
	s.expect("SELECT toDate(time) FROM events ORDER BY time", "2027-02-01", "2027-02-03", "2027-03-01")
}

func TestOldFilesDoNotBringBackAForgottenPlayer(t *testing.T) {
	s := start(t)
	old := fmt.Sprintf(`{"id":"0","type":"x","time":%d,"player":"gone"}`+"\n"+`{"user":"gone"}`, time.Now().AddDate(0, 0, 400).Unix())
	s.load(old, importer.Options{})
	if _, err := s.People().Forget(t.Context(), privacy.Request{Player: "gone"}); err != nil {
		t.Fatal(err)
	}
	if got := s.load(old, importer.Options{}); got.Forgotten != 2 {
		t.Errorf("got %+v", got)
	}
	s.load(`{"id":"1","type":"x","time":1600000000,"player":"gone"}`+"\n"+`{"id":"2","player":"gone"}`, importer.Options{})
	if got := s.load("user,group\ngone,a\nhere,a\n", players); got.Forgotten != 1 {
		t.Errorf("got %+v", got)
	}
	s.expect("SELECT player FROM events UNION ALL SELECT player FROM rejects", "here")
}

func TestFileWithNothingToImportIsAnError(t *testing.T) {
	s := start(t)
	for text, want := range map[string]string{
		"": "the file is empty", "[]": "no records", "type,time,player\n": "no records", "userid,version\n1,a\n": "pass --experiment",
	} {
		if _, err := s.try(text, importer.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestNamesThatPandasWroteAsFloatsMatchTheBoard(t *testing.T) {
	s := start(t)
	const file = `type,time,player,experiment,variant,proposal,quests,quest,question,value
assignment,2027-01-09 10:00,p,7.0,1.0,,,,,
quest_proposal,2027-01-09 10:01,p,,,9.0,"[{'id': 116, 'type': 'kill'}]",,,
quest_accept,2027-01-09 10:02,p,,,9.0,,116.0,,
survey_response,2027-01-09 10:03,p,,,,,,3.0,4.0
`
	s.expectNote(s.load(file, importer.Options{}), `in column "quest", names such as "116.0" are read as "116"`)
	s.load(strings.ReplaceAll(file, ".0", ""), importer.Options{})
	s.expect("SELECT count() FROM events", "4")
	s.expect("SELECT concat(quest, ' ', toString(fate)) FROM quest_offers", "116 active")
	s.expect("SELECT concat(experiment, ' ', variant) FROM assignments", "7 1")
	s.expect("SELECT question FROM survey_answers", "3")
}

func TestNamesThatReallyHaveADotKeepIt(t *testing.T) {
	s := start(t)
	s.load(`id,type,time,player,quests,quest,variant,version
1,x,2027-01-09,p,2.0:kill,,1.0,1.0
2,x,2027-01-09,p,,2.0,1.1,
`, importer.Options{})
	s.expect("SELECT extra FROM events ORDER BY id",
		`{"quests":[{"id":"2.0","type":"kill"}],"variant":"1.0","version":"1.0"}`, `{"quest":"2.0","variant":"1.1"}`)
}

func TestHeadingsKeepTheirSpellingAfterTheDot(t *testing.T) {
	s := start(t)
	s.load("type,time,player,Weights.A,weights.Gate 30,traits.riskTaker,metrics.XP\nx,2027-01-09,p,1,2,0.5,3\n", importer.Options{})
	s.expect("SELECT extra FROM events", `{"metrics":{"XP":3},"traits":{"riskTaker":0.5},"weights":{"A":1,"Gate 30":2}}`)
}

func TestIgnoredPathIsStoredNowhere(t *testing.T) {
	s := start(t)
	got := s.load(`{"id":"1","type":"x","time":1800000000,"props":{"uid":"p","Email":"a@b.c"},"party":[{"email":"a@b.c","n":1},2],"ctx":{"email":"a@b.c"}}
{"id":"2","type":"x","time":1800000000,"props":{"uid":"p"},"props.email":"a@b.c"}
{"id":"3","type":"x","props":{"uid":"p","email":"a@b.c"}}
{"id":"4","props":{"email":"a@b.c"`, importer.Options{
		Map: map[string]string{"player": "props.uid", "context": "ctx"}, Ignore: []string{"props.email", "party.email", "ctx.email"},
	})
	if len(got.Notes) > 0 {
		t.Errorf("notes: %q", got.Notes)
	}
	s.expect("SELECT extra FROM events ORDER BY id", `{"context":{},"party":[{"n":1},2],"props":{"uid":"p"}}`, `{"props":{"uid":"p"}}`)
	s.load("type,time,player,email\nx,2027-01-09,p,\"a@b.c\n", importer.Options{Ignore: []string{"email"}})
	s.expect("SELECT position(raw, '@') FROM rejects", "0", "0", "0")
}

func TestFlagThatMatchesNoFieldIsNamed(t *testing.T) {
	s := start(t)
	got := s.load(`{"id":"1","type":"x","time":1800000000,"player":"p","props":{"email":"a@b.c"}}`,
		importer.Options{Map: map[string]string{"session": "props.sid"}, Ignore: []string{"email"}})
	s.expectNote(got, `--ignore "email" left nothing out`)
	s.expectNote(got, `--map session=props.sid did nothing`)
}

func TestEventsThatShareAnIdentityAreCounted(t *testing.T) {
	s := start(t)
	got := s.load(`id,type,time,player
77,x,2027-01-09 10:00,p
77,x,2027-01-09 10:00,q
77,x,2027-01-09 10:01,p
77,y,2027-01-09 10:00,p
`, importer.Options{})
	s.expectNote(got, "at least 1, such as lines 2 and 5")
	s.expect("SELECT count() FROM events", "3")
}

func TestCutOffEventRowIsRefused(t *testing.T) {
	s := start(t)
	const header = "type,time,player,quest,session\n"
	s.load(header+"quest_accept,2027-01-09,p,kill-01,s\nquest_accept,2027-01-09,p,kill-0\n", importer.Options{})
	s.expectRefusals("file:3: row 3: the row has fewer cells")

	// This writer leaves off empty cells, so only the row with no line end is in doubt.
	got := s.load(header+"session_start,2027-01-10,q\nsession_end,2027-01-11,q\nquest_accept,2027-01-12,q,kill-0", importer.Options{})
	s.expectRefusals("file:4: row 4: the row has fewer cells")
	s.expectNote(got, "2 rows have fewer cells than the header, first row 2")
	s.expect("SELECT player FROM events ORDER BY time", "p", "q", "q")
}
