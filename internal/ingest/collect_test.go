package ingest

import (
	"bytes"
	"encoding/json"
	"testing"
	"unicode"
)

// FuzzSplit holds split to encoding/json on what is valid, and checks that it drops nothing from what is not.
func FuzzSplit(f *testing.F) {
	for _, body := range []string{`[]`, ` [ {"a":"],"} , [1],2,"x",null ] `, "{\n}", "{}\r\n\r\n{]\n[", `[{} {}]`, `[{},]`, `[,]`, "[1]\n[2]", `[{"a":"`, `[] x`} {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		items, err := split(body)
		var elements []json.RawMessage
		if json.Unmarshal(body, &elements) == nil && elements != nil {
			if err != nil || len(items) != len(elements) {
				t.Fatalf("%d of %d elements: %v", len(items), len(elements), err)
			}
			for i := range items {
				if !bytes.Equal(items[i], elements[i]) {
					t.Fatalf("element %d is %q, not %q", i, items[i], elements[i])
				}
			}
		}
		content := func(data []byte) []byte {
			return bytes.Join(bytes.FieldsFunc(data, func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == '[' || r == ']' }), nil)
		}
		if kept := content(bytes.Join(items, []byte("\n"))); err == nil && !bytes.Equal(kept, content(body)) {
			t.Fatalf("only %q was kept", kept)
		}
	})
}
