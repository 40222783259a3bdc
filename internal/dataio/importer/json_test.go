package importer_test

import (
	"archive/zip"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/dataio/importer"
)

func TestJSONWithNoIDsKeepsItsIdentityHoweverItIsSaved(t *testing.T) {
	s := start(t)
	const event = `{"type":"metric","time":"2027-01-31T18:04:00Z","player":"p","name":"spend","value":1234.5,"zone":2.5}`
	s.load(event+"\n"+`{"id":"own","type":"x","time":1800000000,"player":"p"}`+"\n"+event, importer.Options{})
	s.load(`[{"zone": 2.50, "value": 1.2345e3, "note": null, "name": "sp\u0065nd", "Player": "p", "time": 1801418640000000000, "type": "METRIC"}]`, importer.Options{})
	s.load("type,time,player,name,value,zone\nmetric,31.01.2027 18:04,p,spend,1234.5,2.5\n", importer.Options{})
	const id = "row-3a10676997d548760a8b" // as in the test of rows
	s.expect("SELECT id FROM event_log FINAL WHERE player = 'p' ORDER BY offset", id+"-1", "own", id+"-2")
}

func TestJSONTimesAreReadAsATablesAre(t *testing.T) {
	s := start(t)
	seoul, err := time.LoadLocation("Asia/Seoul")
	if err != nil {
		t.Fatal(err)
	}
	lines := func(prefix string, times ...string) (text string) {
		for i, at := range times {
			text += `{"id":"` + prefix + string(rune('0'+i)) + `","type":"x","player":"p","time":` + at + "}\n"
		}
		return text
	}
	s.load(lines("a", `"2027-03-01 09:00:00"`, `"2027-03-01T09:00:00Z"`, `1803891600`, `"1803891600000999"`), importer.Options{Zone: seoul})
	s.load(lines("b", `"01/03/2027 09:00"`, `"2027-03-01 09:00:00.000000 UTC"`, `"13/03/2027 09:00"`), importer.Options{})
	s.expect("SELECT formatDateTime(time, '%m-%d %H') FROM events ORDER BY id", "03-01 00", "03-01 09", "03-01 09", "03-01 09", "03-01 09", "03-01 09", "03-13 09")
	s.load(lines("c", `"01/03/2027"`), importer.Options{})
	s.expectRefusals(`file:1: "time": "01/03/2027" could be day first or month first, and the file does not show which: pass --dates`)
}

func TestJSONFieldWhoseNameIsTakenIsKept(t *testing.T) {
	s := start(t)
	s.load(`{"id":1,"what":"Quest Accept","type":"daily","time":1800000000,"player":"p","quest":"q"}`, importer.Options{Map: map[string]string{"type": "what"}})
	s.expect("SELECT concat(type, ' ', extra) FROM events", `quest_accept {"original_type":"daily","quest":"q"}`)
}

func TestMisspeltTypeIsMendedUnlessItWasExportedSo(t *testing.T) {
	s := start(t)
	s.load(`{"id":1,"type":" Session End","time":1800000000,"player":"p"}
{"id":2,"type":"Session End","time":1800000000,"player":"p","_received_at":1800000000}`, importer.Options{})
	s.expect("SELECT type FROM events ORDER BY id", "session_end", "Session End")
}

func TestOtherEncodingIsRefusedUntilItIsNamed(t *testing.T) {
	s := start(t)
	const table, lines = "type,time,player\nx,2027-01-09,Ola\nx,2027-01-09,Pawe\xb3\n", `{"id":1,"type":"x","time":1800000000,"player":"` + "\xa3ucja" + `"}`
	if _, err := s.try(table, importer.Options{}); err == nil || !strings.Contains(err.Error(), "line 3") || !strings.Contains(err.Error(), "--encoding") {
		t.Errorf("got %v", err)
	}
	s.expect("SELECT player FROM events")
	s.load(table, importer.Options{Encoding: "windows-1250"})
	s.load(lines, importer.Options{Encoding: "windows-1250"})
	s.expect("SELECT player FROM events ORDER BY player", "Ola", "Paweł", "Łucja")
}

// archive zips files, given as names and contents in turn. It gzips those named .gz.
func archive(t *testing.T, files ...string) string {
	t.Helper()
	var out strings.Builder
	w := zip.NewWriter(&out)
	for i := 0; i < len(files); i += 2 {
		entry, err := w.Create(files[i])
		if err == nil && strings.HasSuffix(files[i], ".gz") {
			zipped := gzip.NewWriter(entry)
			_, err = io.WriteString(zipped, files[i+1])
			err = errors.Join(err, zipped.Close())
		} else if err == nil {
			_, err = io.WriteString(entry, files[i+1])
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestFilesInAZipArchiveAreImported(t *testing.T) {
	s := start(t)
	s.load(archive(t, "day/1.json.gz", `{"id":1,"type":"x","time":1800000000,"player":"p"}`+"\n{", "empty.json", "", "2.csv", "type,time,player\nx,2027-01-09,q\n"), importer.Options{})
	s.expectRefusals("file/day/1.json.gz:2: ")
	s.load(archive(t, "__MACOSX/._t.csv", "\x00\x05", "t.csv", "user,group\nr,a\n"), players)
	s.expect("SELECT player FROM events ORDER BY player", "p", "q", "r")
}

// The records are made up, in the shapes that each tool documents.
func TestExportsOfOtherTools(t *testing.T) {
	s := start(t)
	for _, c := range []struct {
		format, text string
		want         []string
	}{
		{"Firebase", `{"event_date":"20270115","event_timestamp":"1800000000123456","event_name":"quest_accept","user_id":null,"user_pseudo_id":"ga-dev","device":{"advertising_id":"secret"},` +
			`"event_params":[{"key":"ga_session_id","value":{"string_value":null,"int_value":"77"}},{"key":"quest","value":{"string_value":"007"}},{"key":"id","value":{"double_value":1.5}}]}
{"event_timestamp":"1800000060000000","event_name":"login","user_id":"ga-ann","user_pseudo_id":"ga-dev","user_properties":[{"key":"tier","value":{"string_value":"gold","set_timestamp_micros":"1"}}]}`,
			[]string{
				`08:00:00.123 quest_accept ga-dev 77 {"device":{},"event_date":"20270115","ga_session_id":77,"original_id":1.5,"quest":"007"}`,
				`08:01:00.000 alias ga-ann  {"_sender":"server","previous":"ga-dev"}`,
				`08:01:00.000 login ga-ann  {"user_properties":{"tier":"gold"},"user_pseudo_id":"ga-dev"}`,
			}},
		{"gameanalytics", `{"arrival_ts":1800000009,"ip":"10.0.0.0","data":{"category":"user","client_ts":1800000000,"user_id":"gm","session_id":"s","custom_fields":{"zone":"cave"}}}`,
			[]string{`08:00:00.000 session_start gm s {"arrival_ts":1800000009,"category":"user","client_ts":1800000000,"session_id":"s","user_id":"gm","zone":"cave"}`}},
		{"playfab", `{"EventName":"player_logged_in","EventId":"e1","EntityType":"player","EntityId":"PF1","Timestamp":"2027-01-15T08:00:00.1234567Z","IPV4Address":"10.0.0.0"}
{"EventName":"title_updated","EventId":"e2","EntityType":"title","EntityId":"T","Timestamp":"2027-01-15T08:00:00Z"}
{"FullName":{"Name":"metric"},"Id":"e3","Timestamp":"2027-01-15T08:01:00Z","EntityLineage":{"master_player_account":"PF1"},"Payload":{"name":"gold","value":3}}`,
			[]string{
				`08:00:00.123 player_logged_in PF1  {"EntityType":"player"}`,
				`08:01:00.000 metric PF1  {"EntityLineage":{"master_player_account":"PF1"},"FullName":{"Name":"metric"},"name":"gold","value":3}`,
			}},
		{"unity", "EVENT_ID,EVENT_NAME,EVENT_TIMESTAMP,USER_ID,EVENT_JSON\n" + `9,gameStarted,2027-01-15 08:00:00.000,un,"{` + "\n" + `  ""sessionID"": ""s"", ""userLevel"": 4` + "\n}\"\n",
			[]string{`08:00:00.000 session_start un s {"sessionID":"s","userLevel":4}`}},
		{"amplitude", archive(t, "1/1_2027-01-15_8#0.json.gz",
			`{"uuid":"u1","event_type":"Quest Submit","event_time":"2027-01-15 08:00:00.250000","user_id":null,"device_id":"am","session_id":-1,"ip_address":"10.0.0.0","event_properties":{"quest":"q","time":12}}`),
			[]string{`08:00:00.250 quest_submit am  {"original_time":12,"quest":"q"}`}},
	} {
		format, err := importer.LoadFormat(c.format)
		if err != nil {
			t.Fatal(err)
		}
		for range 2 {
			s.load(c.text, importer.Options{Format: format})
			s.expectRefusals()
		}
		var ids []string
		for _, want := range c.want {
			ids = append(ids, "'"+strings.Fields(want)[2]+"'")
		}
		s.expect("SELECT concatWithSeparator(' ', substring(toString(time), 12), type, player, session, extra) AS line FROM event_log FINAL WHERE player IN ('T', "+
			strings.Join(ids, ", ")+") ORDER BY line", c.want...)
	}
}
