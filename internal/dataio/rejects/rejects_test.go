package rejects_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/dataio/importer"
	"github.com/questlog/questlog/internal/dataio/rejects"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline"
)

func TestMain(m *testing.M) { embeddedtest.Main(m) }

type studio struct {
	*apptest.Running
	t *testing.T
}

func start(t *testing.T) studio {
	t.Parallel()
	return studio{apptest.Start(t, "quests: quests.csv"), t}
}

func (s studio) importText(text string) {
	s.t.Helper()
	im := importer.Importer{Log: s.Log, Store: s.Store}
	if _, err := im.Import(s.t.Context(), "file", strings.NewReader(text)); err != nil {
		s.t.Fatal(err)
	}
	s.Settle()
}

func (s studio) list() string {
	s.t.Helper()
	var out strings.Builder
	if err := rejects.WriteJSON(s.t.Context(), s.Store, rejects.Filter{}, 0, &out); err != nil || !json.Valid([]byte(out.String())) {
		s.t.Fatalf("%s: %v", out.String(), err)
	}
	return out.String()
}

// resend sends a corrected list, or with none the rejects as they are.
func (s studio) resend(list string, accepted, refused int) rejects.Outcome {
	s.t.Helper()
	var corrections rejects.Corrections
	var err error
	if list != "" {
		if corrections, err = rejects.ReadCorrections(strings.NewReader(list)); err != nil {
			s.t.Fatal(err)
		}
	}
	got, err := rejects.Resend(s.t.Context(), s.Log, s.Store, rejects.Filter{}, corrections, func(_ *rejects.Reject, err error) { s.t.Log(err) })
	if err != nil || got.Accepted != accepted || got.Refused != refused {
		s.t.Fatalf("got %+v, %v; want %d accepted and %d refused", got, err, accepted, refused)
	}
	return got
}

func (s studio) expect(query, want string) {
	s.t.Helper()
	if got := embeddedtest.Value[string](s.t, s.Store, query); got != want {
		s.t.Errorf("%s: got %s, want %s", query, got, want)
	}
}

func TestCorrectedRejectsAreStoredAndLeaveTheList(t *testing.T) {
	s := start(t)
	s.Do(http.MethodPost, "/v1/events", []byte(`{"id":"1","type":"survey_response","time":1800000000,"player":"p","question":"fun","value":9}
{"id":"2","type":"x","time":1800000000,"player":"p",oops}
{"id":"3","type":"feedback","time":1800000000,"player":"p","text":"caf`+"\xe9"+`"}`))
	s.Do(http.MethodPost, "/v1/events", []byte(`[{"id":"4","type":"x","time":1,"player":"p"};{"id":"5","type":"x","time":1,"player":"p"}]`))
	s.Settle()
	s.resend("", 0, 4)

	corrected := strings.NewReplacer(`"value":9`, `"value":5`, ",oops", "", "};{", "},{").Replace(s.list())
	s.resend(corrected, 3, 1)
	s.expect("SELECT toString(arraySort(groupArray(id))) FROM events", "['1','2','4','5']")
	s.expect("SELECT toString(groupArray(reason)) FROM rejects", "['the event is not valid UTF-8']")
	if got := s.resend(corrected, 0, 1); len(got.Unlisted) != 3 {
		t.Errorf("a second time: got %+v", got)
	}
}

func TestUnreadableCellIsNotAcceptedUntilCorrected(t *testing.T) {
	s := start(t)
	s.importText("type,time,player,gold\nx,2027-01-09,1.23E+17,1\nx,2027-01-09,p,\"1,234\"\n")
	s.resend("", 0, 2)
	s.resend(s.list(), 0, 2)
	s.resend(strings.Replace(s.list(), `{"_unreadable":"1,234"}`, "1234", 1), 1, 1)
	s.expect("SELECT toString(groupArray(extra)) FROM events", `['{"gold":1234}']`)
}

func TestARowWithNoIDThatIsCorrectedInBothPlacesIsStoredOnce(t *testing.T) {
	s := start(t)
	const table = "type,time,player,gold\nx,2027-01-09,ann,\"1,234\"\nx,2027-01-09,bo,\"1,234\"\n"
	const gold = "SELECT toString(arraySort(groupArray((player, JSONExtractInt(extra, 'gold'))))) FROM events"
	s.importText(table + "x,2027-01-09,cy,1\n")
	corrected := strings.ReplaceAll(s.list(), `{"_unreadable":"1,234"}`, "1234")

	// Ann's row is corrected first in the table, and Bo's first in the list.
	s.importText("type,time,player,gold\nx,2027-01-09,ann,1234\n")
	s.resend(corrected, 1, 1)
	s.importText(strings.ReplaceAll(table, `"1,234"`, "1234"))
	s.expect(gold, "[('ann',1234),('bo',1234),('cy',1)]")

	s.resend(strings.ReplaceAll(corrected, `"row-`, `"mine-`), 1, 0)
	s.expect(gold, "[('ann',1234),('ann',1234),('bo',1234),('cy',1)]")
}

func TestResentEventKeepsTheSkewOfItsFirstReceipt(t *testing.T) {
	s := start(t)
	const event = `{"id":"1","type":"x","time":"2020-01-01T10:00:00Z","sent_at":"2020-01-01T10:00:00Z","PLAYR":"p"}`
	s.importText(strings.Replace(event, `"p"`, `"file"`, 1))
	s.Do(http.MethodPost, "/v1/events", []byte(event))
	s.Settle()
	received := embeddedtest.Value[string](t, s.Store, "SELECT toString(received_at) FROM rejects WHERE source LIKE 'POST%'")
	s.resend(strings.ReplaceAll(s.list(), "PLAYR", "player"), 2, 0)
	s.expect("SELECT toString(received_at) FROM events WHERE player = 'p'", received)
	s.expect("SELECT toString(time) FROM events WHERE player = 'file'", "2020-01-01 10:00:00.000")
}

func TestEventRefusedToAGameKeyIsNotSentByAnAdmin(t *testing.T) {
	s := start(t)
	row := `{"id":"1","type":"player_row","time":1800000000,"player":"p","experiment":"e","variant":"b"}`
	if err := s.Log.Append(t.Context(), pipeline.Refused([]byte(row), "POST /v1/events", "needs an admin key")); err != nil {
		t.Fatal(err)
	}
	s.Settle()
	s.resend("", 0, 1)
	s.resend(s.list(), 0, 1)
}

func TestDismissDeletesOnlyWhatIsPicked(t *testing.T) {
	s := start(t)
	s.importText("{\"id\":\"1\"}\n{\"id\":\"2\",\"type\":\"x\"}\n")
	if err := rejects.Dismiss(t.Context(), s.Store, rejects.Filter{Reason: `"type"`}); err != nil {
		t.Fatal(err)
	}
	s.expect("SELECT toString(groupArray(source)) FROM rejects", "['file:2']")
}
