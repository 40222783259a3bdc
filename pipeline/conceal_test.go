package pipeline

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/person"
)

var annAndSeven = Forgotten(func(id string) bool { return id == "ann" || id == "7" || id == "bot-*" })

// concealing returns a text with ANN and SEVEN as they are listed before and after those are forgotten.
func concealing(text string) (before, after string) {
	return strings.NewReplacer("ANN", `"ann"`, "SEVEN", "7").Replace(text),
		strings.NewReplacer("ANN", `"`+person.Concealed("ann")+`"`, "SEVEN", `"`+person.Concealed("7")+`"`).Replace(text)
}

func TestOnlyWhatListsAForgottenPlayerIsConcealed(t *testing.T) {
	for _, text := range []string{
		`{"staff": ["bo", ANN], "excluded":[SEVEN,"bot-*"],"primary":"ann"}`,
		`{"position":7,"definition":{"id":"ann","overrides":{"bo":"ann",ANN:"b"}}}`,
		`{"experiments":[{"id":"x"},{"overrides":{ANN:"b"}}],"staff":[ANN]}`,
	} {
		before, want := concealing(text)
		if got := annAndSeven.InRecords([]string{before})[0]; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAnIDIsConcealedWhereverItsRevisionIsCutIntoParts(t *testing.T) {
	for padding := partSize - 60; padding < partSize; padding++ {
		before, want := concealing(fmt.Sprintf(`{"reason":"%s","changes":[{"key":"staff","value":[ANN,SEVEN]},{"key":"quests/ann","value":{"id":"ann"}}],`+
			`"file":{"changes":[{"key":"flags/f","value":{"value":7,"overrides":{ANN:7}}}]}}`, strings.Repeat("x", padding)))
		var records []string
		for _, part := range (JournalEntry{Kind: events.Revision, ID: "r", Data: []byte(before)}).parts() {
			record, _ := json.Marshal(notice{Version: noticeVersion, Journal: &part})
			records = append(records, string(record), string(record)) // as after a retry
		}
		for i, record := range annAndSeven.InRecords(records) {
			records[i] = record
		}
		read := NoNotices()
		for _, record := range records {
			if err := read.Add([]byte(record)); err != nil {
				t.Fatal(err)
			}
		}
		if got := string(read.JournalOf(events.Revision)[0].Data); got != want || records[0] != records[1] || records[2] != records[3] {
			t.Fatalf("got  %s\nwant %s", got[padding:], want[padding:])
		}
		if again := annAndSeven.InRecords(records); len(again) > 0 {
			t.Fatalf("a second time, %d records change", len(again))
		}
	}
}
