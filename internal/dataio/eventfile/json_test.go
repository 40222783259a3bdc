package eventfile_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/parquet-go/parquet-go"

	"github.com/questlog/questlog/internal/dataio/mapping"
	"github.com/questlog/questlog/internal/dataio/source"
)

func TestFieldsOfOtherNamesAreMapped(t *testing.T) {
	read(t, `[{"event":"level_up","ts":1800000000,"props":{"uid":76561197960287931},"id":"1","ip":"10.0.0.1"}]`, mapped(mapping.Options{
		Map: names{"type": "event", "time": "ts", "player": "props.uid"}, Ignore: []string{"ip", "props"},
	})).expect("player type date clock extra", `76561197960287931 level_up 2027-01-15 08:00:00 {}`)
}

func TestJSONWithNoIDsKeepsItsIdentityHoweverItIsSaved(t *testing.T) {
	const event = `{"type":"metric","time":"2027-01-31T18:04:00Z","player":"p","name":"spend","value":1234.5,"zone":2.5}`
	read(t, event+"\n"+`{"id":"own","type":"x","time":1800000000,"player":"p"}`+"\n"+event, plain).expect("id", spendID+"-1", "own", spendID+"-2")
	read(t, `[{"zone": 2.50, "value": 1.2345e3, "note": null, "name": "sp\u0065nd", "Player": "p", "time": 1801418640000000000, "type": "METRIC"}]`, plain).expect("id", spendID+"-1")
}

func atTimes(times ...string) (text string) {
	for i, at := range times {
		text += fmt.Sprintf(`{"id":%d,"type":"x","player":"p","time":%s}`+"\n", i, at)
	}
	return text
}

func TestJSONTimesAreReadAsATablesAre(t *testing.T) {
	seoul, err := time.LoadLocation("Asia/Seoul")
	if err != nil {
		t.Fatal(err)
	}
	read(t, atTimes(`"2027-03-01 09:00:00"`, `"2027-03-01T09:00:00Z"`, `1803891600`, `"1803891600000999"`), spelled(source.Spelling{Zone: seoul})).
		expect("date clock", "2027-03-01 00:00:00", "2027-03-01 09:00:00", "2027-03-01 09:00:00", "2027-03-01 09:00:00")
	read(t, atTimes(`"01/03/2027 09:00"`, `"2027-03-01 09:00:00.000000 UTC"`, `"13/03/2027 09:00"`), plain).
		expect("date clock", "2027-03-01 09:00:00", "2027-03-01 09:00:00", "2027-03-13 09:00:00")
	read(t, atTimes(`"01/03/2027"`), plain).expectRefusals(`:1: "time": "01/03/2027" could be day first or month first, and the file does not show which`)
}

func TestDevicesOfSeveralCountriesMayWriteDatesTheirOwnWay(t *testing.T) {
	read(t, atTimes(`"21/12/2026 20:51"`, `"01/02/2027 1:00 PM"`, `"12/22/2026 10:49 PM"`), plain).
		expect("date", "2026-12-21", "2026-12-22").expectRefusals(`:2: "time": "01/02/2027 1:00 PM" could be day first or month first`)
}

func TestNaNAsPythonWritesItIsNoValue(t *testing.T) {
	read(t, `{"id":1,"type":"x","time":1800000000,"player":"NaN 1","speed":NaN,"limits":[-Infinity]}`, plain).expect("player extra", `NaN 1 {"speed":null,"limits":[null]}`)
}

func TestStopwatchIsNotTakenForADate(t *testing.T) {
	read(t, atTimes("0.5", `"12"`, "1803891600"), plain).expect("id", "2").expectRefusals(`:1: "time" is 0.5, which like most`, `:2: "time" is "12"`)
	read(t, atTimes("1803891600", "12", "1803891600"), plain).expect("date", "2027-03-01", "1970-01-01", "2027-03-01")
}

func TestFieldWhoseNameIsTakenIsKept(t *testing.T) {
	read(t, `{"id":1,"what":"Quest Accept","type":"daily","time":1800000000,"player":"p","quest":"q"}`, mapped(mapping.Options{Map: names{"type": "what"}})).
		expect("type extra", `quest_accept {"original_type":"daily","quest":"q"}`)
}

func TestMappedFieldIsNeverFilledFromAnotherOfItsName(t *testing.T) {
	opts := mapped(mapping.Options{Map: names{"player": "account", "quest": "task"}})
	read(t, `{"id":1,"type":"x","time":1800000000,"account":"a","Quest":3}
{"id":2,"type":"x","time":1800000000,"Player":"left"}`, opts).
		expect("extra", `{"original_Quest":3}`).expectRefusals(`:2: "player" is missing, as the record has no "account"`)
	read(t, "type,time,account,task,extra\nx,2027-01-09,a,,{'quest': 3}\n", opts).expect("extra", `{"original_quest":3}`)
}

func TestMisspeltTypeIsMendedUnlessItWasExportedSo(t *testing.T) {
	read(t, `{"id":1,"type":" Session End","time":1800000000,"player":"p"}
{"id":2,"type":"Session End","time":1800000000,"player":"p","_received_at":1800000000}`, plain).expect("type", "session_end", "Session End")
}

func TestOtherEncodingIsRefusedUntilItIsNamed(t *testing.T) {
	const rows, lines = "type,time,player\nx,2027-01-09,Ola\nx,2027-01-09,Pawe\xb3\n", `{"id":1,"type":"x","time":1800000000,"player":"` + "\xa3ucja" + `"}`
	try(t, rows, plain).expectError("line 3: the text is not UTF-8")
	polish := spelled(source.Spelling{Encoding: "windows-1250"})
	read(t, rows, polish).expect("player", "Ola", "Paweł")
	read(t, lines, polish).expect("player", "Łucja")
}

func TestIgnoredPathIsPassedOnNowhere(t *testing.T) {
	r := read(t, `{"id":"1","type":"x","time":1800000000,"props":{"uid":"p","Email":"a@b.c"},"party":[{"email":"a@b.c","n":1},2],"ctx":{"email":"a@b.c"}}
{"id":"2","type":"x","time":1800000000,"props":{"uid":"p"},"props.email":"a@b.c"}
{"id":"3","type":"x","props":{"uid":"p","email":"a@b.c"}}
{"id":"4","props":{"email":"a@b.c"`, mapped(mapping.Options{
		Map: names{"player": "props.uid", "context": "ctx"}, Ignore: []string{"props.email", "party.email", "ctx.email"},
	})).expect("extra", `{"context":{},"party":[{"n":1},2],"props":{"uid":"p"}}`, `{"props":{"uid":"p"}}`).expectRefusals(":3: ", ":4: ").expectNowhere("@")
	if len(r.notes) > 0 {
		t.Errorf("notes: %q", r.notes)
	}
	read(t, "type,time,player,email\nx,2027-01-09,p,\"a@b.c\n", mapped(mapping.Options{Ignore: []string{"email"}})).expectRefusals(":2: ").expectNowhere("@")
}

func TestFlagThatMatchesNoFieldIsNamed(t *testing.T) {
	read(t, `{"id":"1","type":"x","time":1800000000,"player":"p","props":{"level":3}}`,
		mapped(mapping.Options{Map: names{"session": "props.sid"}, Ignore: []string{"email", "ip", "user.id"}})).
		expectNote(`--ignore "email" left nothing out`).expectNote(`--map session=props.sid did nothing`)
}

func TestMistypedIgnoreRefusesTheFileBeforeAnythingIsStored(t *testing.T) {
	const record = `{"id":"1","type":"x","time":1800000000,"player":"p","props":{"email":"a@b.c"},"party":[{"remote_addr":"x"}]}` + "\n"
	for ignored, meant := range map[string]string{"email": "props.email", "prop.email": "props.email", "props.emial": "props.email", "party.remote_adr": "party.remote_addr"} {
		try(t, record, mapped(mapping.Options{Ignore: []string{ignored}})).expectError(fmt.Sprintf("names %q, which no record has, and some have %q", ignored, meant))
	}
	read(t, record, mapped(mapping.Options{Ignore: []string{"email", "props.email"}})).expectNowhere("@")

	const many = 3000 // which are more than the head holds
	late := strings.Repeat(record, many) + `{"id":"2","type":"x","time":1800000000,"player":"p","email":"secret"}`
	r := tryFrom(t, io.MultiReader(strings.NewReader(late)), mapped(mapping.Options{Ignore: []string{"email"}})).expectNowhere("secret")
	if r.err != nil || len(r.events) != many+1 {
		t.Errorf("a field that only the last record has: got %d events and %v", len(r.events), r.err)
	}
}

func TestRecordsOfAnotherShapeRefuseTheFileAndFillNoRejects(t *testing.T) {
	try(t, strings.Repeat(`{"what":"x","time":1800000000,"who":"p"}`+"\n", 5), mapped(mapping.Options{Map: names{"player": "whom"}})).
		expectError(`no field named "type" or "whom": the first record has "what", "time", "who"`)
}

func TestEventsListedInsideAnObjectGetItsOtherMembers(t *testing.T) {
	read(t, `// "Saved by the game
{ "device": {"os": "ios"}, "fps": NaN,
  "tags": [1, 2],
  "jumps": [
    {"type": "jump",
     "time": 1800000000},
    {"type": "jump"}
  ],
  "deaths": [{"type": "death", "time": 1800000060, "player": "other"}],
  "falls": [],
  "player": 76561197960287931
}
{"player": "q", "events": []}`, plain).expect("type player extra",
		`jump 76561197960287931 {"device":{"os":"ios"},"fps":null,"tags":[1,2]}`, `death other {"device":{"os":"ios"},"fps":null,"tags":[1,2]}`).
		expectRefusals(`:7: "time" is missing`)
}

func TestAnEventWithAnEmptyListIsNoEmptyBatch(t *testing.T) {
	read(t, `{"player":"p","events":[{"type":"x","time":1800000000}]}
{"type":"loot","time":1800000001,"player":"p","items":[]}`, plain).expect("type extra", "x {}", `loot {"items":[]}`)
}

func TestLongListOfEventsIsReadAsFarAsItIsWhole(t *testing.T) {
	item := `{"id":1,"type":"x","time":1800000000,"player":"p","note":"` + strings.Repeat("x", 500) + "\"},\n"
	r := try(t, `{"events":[`+strings.Repeat(item, 3000)+item[:20], plain)
	if len(r.events) != 3000 || r.err == nil || !strings.Contains(r.err.Error(), "after line 3000: the text ends inside an object") {
		t.Errorf("got %d events, and %v", len(r.events), r.err)
	}
}

func parquetOf[Row any](t *testing.T, rows ...Row) string {
	t.Helper()
	var out strings.Builder
	if err := parquet.Write(&out, rows); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestFolderOfParquetFilesIsRead(t *testing.T) {
	type item struct {
		Name  string `parquet:"name"`
		Count *int32 `parquet:"count"`
	}
	type row struct {
		Time   time.Time        `parquet:"time,timestamp(microsecond)"`
		Player int64            `parquet:"player"`
		Code   string           `parquet:"code"`
		Price  int32            `parquet:"price,decimal(2:9)"`
		Items  []item           `parquet:"items,list"`
		Stats  map[string]int32 `parquet:"stats"`
	}
	at := time.Unix(1800000000, 250e6)
	r := tryFrom(t, folder(t,
		"type=buy/part-0", parquetOf(t, row{at, 76561197960287931, "12", 499, []item{{"axe", new(int32(2))}, {"map", nil}}, map[string]int32{"hp": 3}}, row{Time: at, Player: 2}),
		"type=give%20up/part-0.parquet", parquetOf(t, row{Time: time.UnixMicro(1800000000500), Player: 3}),
	), plain).expect("type date clock player extra",
		`buy 2027-01-15 08:00:00.25 76561197960287931 {"code":"12","items":[{"count":2,"name":"axe"},{"name":"map"}],"price":4.99,"stats":{"hp":3}}`,
		`buy 2027-01-15 08:00:00.25 2 {"code":"","items":[],"price":0,"stats":{}}`,
		`give up 2027-01-15 08:00:00.5 3 {"code":"","items":[],"price":0,"stats":{}}`).
		expectNote(`in the unit that column "time" declares`)
	if r.err != nil {
		t.Error(r.err)
	}
}

func TestParquetThatWouldMisleadIsRefused(t *testing.T) {
	type row struct {
		Type   string  `parquet:"type"`
		Time   int64   `parquet:"time"`
		Player float64 `parquet:"player"`
	}
	file := parquetOf(t, row{"x", 1800000000, 116}, row{"x", 1800000000, 76561197960287931})
	read(t, file, plain).expect("player", "116").expectRefusals(`:2: "player" is 7.656119796028794e+16, a long id that was rounded`)
	try(t, file[:len(file)-20], plain).expectError("the Parquet file cannot be read")
}
