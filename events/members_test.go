package events

import (
	"reflect"
	"testing"

	"github.com/tidwall/gjson"
)

func FuzzMembersAreThoseThatGJSONFinds(f *testing.F) {
	for _, text := range []string{
		`{}`, " {\n} ", `{"":""}`, `{"a":1,"a":-2.5e3}`, "\t{ \"a\" :\r\ntrue , \"b\":null\n,\"c\":false } ",
		`{"\"a\\":"\\","b\u00e9":"\ud83d\"}"}`, `{"a":{"b":["}",{"c":"\"]"}],"d":{}},"e":[],"f":12345678901234567890}`,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !gjson.Valid(text) || !gjson.Parse(text).IsObject() {
			return
		}
		var want []member
		gjson.Parse(text).ForEach(func(key, value gjson.Result) bool {
			value.Index = 0
			want = append(want, member{name: key.Str, rawName: key.Raw, value: value})
			return true
		})
		if got := appendMembers(nil, text); !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v, want %#v", got, want)
		}
	})
}
