package jsonrecord_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/dataio/jsonrecord"
)

// cut returns each record as line:text, or line:! if it has a fault.
func cut(text string) (records []string, err error) {
	err = jsonrecord.Each(strings.NewReader(text), func(r jsonrecord.Record) error {
		if r.Fault != nil {
			r.Text = []byte("!")
		}
		records = append(records, fmt.Sprintf("%d:%s", r.Line, r.Text))
		return nil
	})
	return records, err
}

func TestRecordsAndTheirLines(t *testing.T) {
	for text, want := range map[string][]string{
		"{\"a\":1}\n\n  {\"a\":2}":                              {`1:{"a":1}`, `3:{"a":2}`},
		"\ufeff{\"a\":1}\r\n\r\n\ufeff{\"a\":2}\r{}":            {`1:{"a":1}`, `3:{"a":2}`, `4:{}`},
		"{}{\"a\":1} {}\n{},\n{}":                               {`1:{}`, `1:{"a":1}`, `1:{}`, `2:{}`, `3:{}`},
		"{\"a\":\n{\"a\":2}\n[3\n{}":                            {`1:{"a":`, `2:{"a":2}`, `3:[3`, `4:{}`},
		`[{"a":"]\"},"},7,{"b":[{}]}]`:                          {`1:{"a":"]\"},"}`, `1:7`, `1:{"b":[{}]}`},
		"[\r\n {\r\n  \"a\": 1\r\n },\r\n {\"a\": 2},\r\n]\r\n": {`2:{"a":1}`, `5:{"a": 2}`},
		"[\n{\"a\": \"x,\n\"b\": 1},\n{\"a\": 2}]":              {"2:{\"a\": \"x,\n\"b\": 1}", `4:{"a": 2}`},
		"[{\"a\":1}]\n[{\"a\":2}]\n":                            {`1:{"a":1}`, `2:{"a":2}`},
		"{\n \"a\": 1\n}\n{\n \"a\": 2\n}\n{\n{}\n":             {`1:{"a":1}`, `4:{"a":2}`, `7:!`},
		"```json\n// March\n[{},\n// none\n{}]\n```":            {`3:{}`, `5:{}`},
		"[]": nil,
	} {
		if got, err := cut(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
		if ok, err := jsonrecord.Detect(strings.NewReader(strings.TrimPrefix(text, "\ufeff"))); !ok || err != nil {
			t.Errorf("%q is not taken for JSON (%v)", text, err)
		}
	}
}

func TestTableIsNotTakenForJSON(t *testing.T) {
	for _, text := range []string{"[Playtest 3]\nid,type\n", "quests,id\n\"[{\"\"id\"\":1}]\",a\n", "extra\tid\n{\"a\":1}\tb\n"} {
		if ok, _ := jsonrecord.Detect(strings.NewReader(text)); ok {
			t.Errorf("%q is taken for JSON", text)
		}
	}
}

func TestArrayCutShortIsAnError(t *testing.T) {
	got, err := cut("[\n{},\n{},\n")
	if len(got) != 2 || err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRecordSizeLimit(t *testing.T) {
	atLimit := `{"a":"` + strings.Repeat("x", jsonrecord.MaxBytes-8) + `"}`
	past := strings.Replace(atLimit, "x", "xx", 1)
	for _, text := range []string{atLimit + "\n" + past + "\n{}", "[" + atLimit + ",\n" + past + ",\n{}]"} {
		if got, err := cut(text); err != nil || !slices.Equal(got, []string{"1:" + atLimit, "2:!", "3:{}"}) {
			t.Errorf("got %.20q, %v", got, err)
		}
	}
}

func TestRecordsThatSpanReads(t *testing.T) {
	record := `{"a":"` + strings.Repeat("x", 300_000) + `"}`
	huge := `{"a":"` + strings.Repeat("]", 9*jsonrecord.MaxBytes) + `"}`
	for _, form := range [][3]string{{"", "\r\n", ""}, {"[", ",\n", "]"}} {
		got, err := cut(form[0] + strings.Repeat(record+form[1], 20) + huge + form[1] + "{}" + form[2])
		if err != nil || len(got) != 22 || got[19] != "20:"+record || got[20] != "21:!" || got[21] != "22:{}" {
			t.Errorf("got %.20q, %v", got, err)
		}
	}
}

// FuzzSplit holds the splitter to encoding/json on what is valid, and checks that it drops nothing from what is not.
func FuzzSplit(f *testing.F) {
	for _, text := range []string{
		"[{\"a\":\"]\\\"},\"},\n7 ,[[]], \"x\"\r\n,null]", "{\n \"a\": 1\n}\n{\"a\":", "{}\r\n\r\n{]\n[", `[{} {}]`, `[,]`, "[1]\n[2]", `[] x`,
	} {
		f.Add([]byte(text))
	}
	content := strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "", ",", "", "[", "", "]", "").Replace
	f.Fuzz(func(t *testing.T, data []byte) {
		var got [][]byte
		err := jsonrecord.Split(data, func(r jsonrecord.Record) error {
			got = append(got, r.Text)
			return nil
		})
		kept := content(string(bytes.Join(got, nil)))
		if err == nil && kept != content(string(data)) && !bytes.Contains(data, []byte("\ufeff")) {
			t.Fatalf("only %q was kept", kept)
		}
		var want []json.RawMessage
		if json.Unmarshal(data, &want) != nil || want == nil {
			return
		}
		same := func(text []byte, element json.RawMessage) bool {
			var compact bytes.Buffer
			return bytes.Equal(text, element) || (json.Compact(&compact, element) == nil && bytes.Equal(text, compact.Bytes()))
		}
		if err != nil || !slices.EqualFunc(got, want, same) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}
