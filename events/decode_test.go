package events_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/events/columnar"
)

var received = time.Date(2027, 1, 9, 18, 4, 11, 0, time.UTC)

// event is a valid envelope of a type, followed by more fields.
func event(kind, fields string) string {
	if fields != "" {
		fields = "," + fields
	}
	return `{"id":"e1","type":"` + kind + `","time":"2027-01-09T18:04:11Z","player":"p1"` + fields + `}`
}

func decode(t *testing.T, text string) *events.Event {
	t.Helper()
	e, err := events.Decode([]byte(text), received)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return e
}

var valid = []string{
	event("session_start", ""),
	event("session_end", `"session":null`),
	event("assignment", `"experiment":"x","variant":1,"weights":{"a":1,"b":0}`),
	event("quest_proposal", `"proposal":"b9","quests":[{"id":"q","type":"kill"},{"id":7,"type":"craft","reward":3}],"propensity":0.25,"active":[]`),
	event("alias", `"previous":"guest-1"`),
	event("board_view", `"proposal":"b9"`),
	event("quest_accept", `"quest":"q"`),
	event("quest_submit", `"quest":"q"`),
	event("quest_abandon", `"quest":"q"`),
	event("quest_expire", `"quest":"q"`),
	event("story_action", `"story":"s","trace":"t","step":0,"verb":"unlock","args":["safe","safe-combo"],"version":2,"at":"door"`),
	event("player_profile", `"traits":{"explore":0,"persistence":1}`),
	event("survey_response", `"question":"variety","value":5`),
	event("feedback", `"text":"<script>\u001b[2J"`),
	event("metric", `"name":"gold","value":-3.5`),
	event("metric", `"name":"paid","value":true`),
	event("player_row", `"experiment":"x","variant":"a","metrics":{"rounds":3,"kept":false,"gone":null}`),
	event("door_opened", `"value":"anything","quests":7,"step":-1`),
	`{"id":1,"type":"x","time":1799517851,"player":2,"sent_at":"2027-01-09 18:04:11"}`,
}

var invalid = map[string]string{
	`[1]`:                                "must be a JSON object, not a list",
	`"text"`:                             "must be a JSON object",
	`{"type":"x","time":1,"player":"p"}`: `"id" is missing`,
	`{"id":"a","type":"x","time":1,"player":null}`:                                        `"player" is missing`,
	`{"id":"a","type":"x","time":1,"player":" "}`:                                         `"player" is empty`,
	`{"id":"a","type":"x","time":1,"player":{}}`:                                          `"player" must be text or a number, not an object`,
	`{"id":"a","type":"x","time":"09/01/2027","player":"p"}`:                              `"time" must be RFC 3339`,
	`{"id":"a","type":"x","time":"2027-01-09","player":"p"}`:                              `"time" must be RFC 3339`,
	`{"id":"a","type":"x","time":true,"player":"p"}`:                                      `"time" must be RFC 3339`,
	event("x", `"sent_at":"noon"`):                                                        `"sent_at" must be RFC 3339`,
	event("assignment", `"experiment":"x"`):                                               `"variant" is missing`,
	event("assignment", `"experiment":"x","variant":"a","weights":{"a":-1}`):              `"weights.a" must be a number of 0 or more`,
	event("quest_proposal", `"proposal":"b","quests":"q"`):                                `"quests" must be a list`,
	event("quest_proposal", `"proposal":"b","quests":[{"id":"q","type":"t"},{"id":"r"}]`): "the one at index 1",
	event("quest_proposal", `"proposal":"b","quests":[],"propensity":2`):                  `"propensity" must be a number from 0 to 1`,
	event("quest_accept", ""):                                                             `"quest" is missing`,
	event("story_action", `"story":"s","trace":"t","step":1.5,"verb":"v"`):                `"step" must be a whole number`,
	event("story_action", `"story":"s","trace":"t","step":1,"verb":"v","args":[[]]`):      `"args" must be text`,
	event("player_profile", `"traits":{"explore":1.01}`):                                  `"traits.explore" must be a number from 0 to 1`,
	event("survey_response", `"question":"q","value":6`):                                  `"value" must be a whole number from 1 to 5, not 6`,
	event("survey_response", `"question":"q","value":"four"`):                             `"value" must be a whole number`,
	event("feedback", `"text":4`):                                                         `"text" must be text`,
	event("metric", `"name":"n","value":1e200`):                                           `"value" must be a boolean or a number`,
}

// These are beyond what a JSON Schema can say.
var malformed = map[string]string{
	`{"id":"a",`:                           "not valid JSON",
	``:                                     "not valid JSON",
	event("x", "") + "x":                   "not valid JSON",
	event("feedback", "\"text\":\"\xff\""): "not valid UTF-8",
	`{"id":"a","type":"x","time":1,"player":"None"}`:                   "give each guest an id",
	event("alias", `"previous":"undefined"`):                           `"previous" is "undefined"`,
	event("x", `"player":"p2"`):                                        `"player" appears twice`,
	event("player_profile", `"traits":{"a":1,"a":0}`):                  "has a name twice",
	`{"id":"a","type":"x","time":"0001-01-01T00:00:00Z","player":"p"}`: "outside the years 1900 to 2299",
	`{"id":"a","type":"x","time":17995178510000,"player":"p"}`:         "outside the years",
	`{"id":"a","type":"x","time":"2027-02-30T00:00:00Z","player":"p"}`: "must be RFC 3339",
}

func TestInvalidEventsNameTheFieldAndTheCause(t *testing.T) {
	for _, cases := range []map[string]string{invalid, malformed} {
		for text, want := range cases {
			_, err := events.Decode([]byte(text), received)
			if !errors.As(err, new(*events.InvalidError)) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", text, err, want)
			}
		}
	}
}

func TestEverySpellingOfATimeIsTheSameInstant(t *testing.T) {
	for _, spelling := range []string{
		`"2027-01-09T18:04:11Z"`, `"2027-01-10T03:04:11+09:00"`, `"2027-01-09t18:04:11z"`, `"2027-01-09 18:04:11"`, `"2027-01-09T18:04:11.0004Z"`,
		`"2027-01-09 13:04:11-05"`, `"2027-01-09T19:04:11+0100"`, `1799517851`, `1799517851000`, `1799517851000400`, `1799517851000400000`, `"1799517851"`, `1.799517851e9`,
	} {
		if e := decode(t, `{"id":"a","type":"x","player":"p","time":`+spelling+`}`); !e.Time.Equal(received) {
			t.Errorf("%s is %v", spelling, e.Time)
		}
	}
}

func TestNumericIDsKeepEveryDigit(t *testing.T) {
	e := decode(t, `{"id":9007199254740993,"type":"quest_accept","time":1,"player":76561198000000001,"quest":123456789012345678901234567890}`)
	if e.ID != "9007199254740993" || e.Player != "76561198000000001" || string(e.Extra) != `{"quest":"123456789012345678901234567890"}` {
		t.Errorf("got %q, %q, %s", e.ID, e.Player, e.Extra)
	}
}

func TestKnownNamesMatchInAnyCaseAndOthersAreKept(t *testing.T) {
	e := decode(t, `{"ID":"a","type":"Quest_Accept","Type":"sword","Time":1,"Player":"p","Quest":"q","loot":{"Gold":[1]}}`)
	if e.Type != events.QuestAccept || e.Quest != "q" || string(e.Extra) != `{"Type":"sword","quest":"q","loot":{"Gold":[1]}}` {
		t.Errorf("got %q, %q, %s", e.Type, e.Quest, e.Extra)
	}
	if e := decode(t, event("DoorOpened", "")); e.Type != "DoorOpened" {
		t.Errorf("an unknown type became %q", e.Type)
	}
}

func TestSentAtCorrectsTheTimeButNotTheIdentity(t *testing.T) {
	const fast = `{"id":"a","type":"x","player":"p","time":"2027-01-09T21:00:00Z","sent_at":"2027-01-09T21:04:11Z"}`
	e := decode(t, fast)
	if got := e.Time.Format(time.TimeOnly) + " " + e.SentTime.Format(time.TimeOnly); got != "18:00:00 21:00:00" {
		t.Errorf("time and sent time are %s", got)
	}
	nextDay := received.AddDate(0, 0, 1)
	resent, _ := events.Decode([]byte(fast), nextDay)
	if resent.Key() != e.Key() {
		t.Error("a resend has another identity")
	}
	moved, _ := events.Decode(events.Stamp(events.Stamp([]byte(fast), received), nextDay), nextDay)
	if !moved.Time.Equal(e.Time) || !moved.ReceivedAt.Equal(received) || string(moved.Extra) != string(e.Extra) {
		t.Errorf("a stamped event changed: %+v", moved)
	}
	if near := decode(t, event("x", `"sent_at":"2027-01-09T18:04:09Z"`)); !near.Time.Equal(near.SentTime) {
		t.Error("two seconds on the network were taken for skew")
	}
	if reused := decode(t, strings.Replace(fast, "21:00:00", "21:00:01", 1)); reused.Key() == e.Key() {
		t.Error("an id used again at another time has the same identity")
	}
}

func TestOddClocksGiveTheTrueTime(t *testing.T) {
	for _, times := range []string{
		`"time":"2027-01-09T18:00:00Z","sent_at":0`,
		`"time":"2027-01-09T18:00:00Z","sent_at":""`,
		`"time":"2027-01-09T18:00:00Z","sent_at":"0001-01-01T00:00:00Z"`,
		`"time":"2570-01-09T18:00:00Z","sent_at":"2570-01-09T18:04:11Z"`,
		`"time":"1448-07-30T18:00:00Z","sent_at":"1448-07-30T18:04:11Z"`,
	} {
		e := decode(t, `{"id":"a","type":"x","player":"p",`+times+`}`)
		exported := fmt.Sprintf(`{"id":"a","type":"x","player":"p","time":%q,%s`, e.SentTime.Format(time.RFC3339), e.Extra[1:])
		if again := decode(t, exported); e.Time.Format(time.DateTime) != "2027-01-09 18:00:00" || !again.Time.Equal(e.Time) || again.Key() != e.Key() {
			t.Errorf("%s is at %v, and at %v once exported", times, e.Time, again.Time)
		}
	}
}

func TestANumberSentAsTextIsANumber(t *testing.T) {
	if e := decode(t, event("metric", `"name":"gold","value":" 12.5"`)); e.Numbers[0].Value != 12.5 || string(e.Extra) != `{"name":"gold","value":12.5}` {
		t.Errorf("got %v, %s", e.Numbers, e.Extra)
	}
}

func TestDetailsAreReadFromStoredEventsAndOtherShapesAreKept(t *testing.T) {
	sent := decode(t, event("quest_proposal", `"proposal":"b","board":"daily","prefetched":true,"Context":{"os":"ios","level":3,"bag":[1]},`+
		`"quests":[{"id":"q","type":"kill","propensity":0.5,"tags":{"zone":"fen"},"rewards":["gem"]}]`))
	e := events.Event{Type: sent.Type, Extra: sent.Extra}
	if err := e.DecodeExtra(); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(e.Board, e.Prefetched, e.Context(), e.Offers()); got != "dailytrue map[level:3 os:ios] [{q kill 0.5 map[zone:fen] [gem] []}]" {
		t.Errorf("got %s", got)
	}
	own := decode(t, event("story_action", `"story":"s","trace":"t","step":0,"verb":"v","index":"first","offered":["a",2],"seed":-4`)).Choice()
	if own.Index != nil || fmt.Sprint(own.Offered, *own.Seed) != "[a 2] -4" {
		t.Errorf("got %+v", own)
	}
}

func TestLimitsHoldAtAndPastTheirValue(t *testing.T) {
	for name, limit := range map[string]struct {
		value int
		with  func(int) string
	}{
		"size":  {events.MaxSize, func(n int) string { return event("x", `"a":"`+strings.Repeat("[", n-len(event("x", `"a":""`)))+`"`) }},
		"depth": {events.MaxDepth, func(n int) string { return event("x", `"a":`+strings.Repeat("[", n-1)+strings.Repeat("]", n-1)) }},
		"name":  {events.MaxNameLength, func(n int) string { return event("quest_accept", `"quest":"`+strings.Repeat("q", n)+`"`) }},
		"board": {events.MaxBoardSize, func(n int) string {
			return event("quest_proposal", `"proposal":"b","quests":[`+strings.Repeat(`,{"id":"q","type":"t"}`, n)[1:]+`]`)
		}},
	} {
		decode(t, limit.with(limit.value))
		decode(t, string(events.Stamp([]byte(limit.with(limit.value)), received)))
		if _, err := events.Decode([]byte(limit.with(limit.value+1)), received); err == nil || !strings.Contains(err.Error(), fmt.Sprint(limit.value)) {
			t.Errorf("%s past its limit: %v", name, err)
		}
	}
}

// FuzzDecode holds the decoder to encoding/json: what it accepts is JSON, with the same envelope, and no field is lost.
func FuzzDecode(f *testing.F) {
	for _, text := range valid {
		f.Add([]byte(text))
	}
	for text := range malformed {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := events.Decode(data, received)
		if err != nil {
			if !errors.As(err, new(*events.InvalidError)) {
				t.Fatalf("%T is not an InvalidError", err)
			}
			return
		}
		if claimed := events.ClaimedType(data); claimed != "" && claimed != e.Type {
			t.Fatalf("an event of type %q claims to be of %q", e.Type, claimed)
		}
		var sent, extra map[string]json.RawMessage
		if err := errors.Join(json.Unmarshal(data, &sent), json.Unmarshal(e.Extra, &extra)); err != nil {
			t.Fatalf("accepted, with extra %s: %v", e.Extra, err)
		}
		var player string
		if json.Unmarshal(sent["player"], &player) == nil && player != e.Player {
			t.Fatalf("the player is %q, not %q", e.Player, player)
		}
		if len(sent)-len(extra) > len([]string{"id", "type", "time", "player", "session", events.ReceivedAtField}) {
			t.Fatalf("fields were lost from %s", e.Extra)
		}
		again, err := events.Decode(events.Stamp(data, e.ReceivedAt), received.Add(time.Hour))
		if err != nil || again.Key() != e.Key() || !again.Time.Equal(e.Time) {
			t.Fatalf("stamping changed the event: %v", err)
		}
		var batch columnar.Batch
		if batch.Append(e, 0, 0); batch.Record().NumRows() != 1 {
			t.Fatal("the batch does not hold the event")
		}
	})
}
