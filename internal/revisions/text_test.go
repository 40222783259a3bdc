package revisions

import "testing"

func TestAnEditIsNamedThoughAFileHasSinceChangedAnotherField(t *testing.T) {
	change := func(before, after string) []Change {
		return []Change{{Item: "experiments/x", Before: []byte(before), After: []byte(after)}}
	}
	base := &History{Revisions: []Revision{
		{Number: 1, Author: "ann", Changes: change(`{"traffic":1,"layer":"a"}`, `{"traffic":0,"layer":"a"}`)},
		{Number: 2, Author: "file", fromFile: true, Changes: change(`{"traffic":0,"layer":"a"}`, `{"traffic":0,"layer":"b"}`)},
	}}
	for after, want := range map[string]int{`{"traffic":1,"layer":"b"}`: 1, `{"traffic":0,"layer":"c"}`: 0} {
		plan := Plan{Base: base, Changes: change(`{"traffic":0,"layer":"b"}`, after)}
		if got := plan.Overwrites(); len(got) != want || want > 0 && got[0].Text != "This replaces what ann set in revision 1." {
			t.Errorf("%s: %v", after, got)
		}
	}
}
