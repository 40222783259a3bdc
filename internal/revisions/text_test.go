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

func TestAnEditIsNotNamedForAFieldThatOnlyStartsAlike(t *testing.T) {
	base := &History{Revisions: []Revision{{Number: 1, Author: "ann", Changes: []Change{{Item: "flags/f", Before: []byte(`{"gold_bonus":1}`), After: []byte(`{"gold_bonus":2}`)}}}}}
	plan := Plan{Base: base, Changes: []Change{{Item: "flags/f", Before: []byte(`{"gold":1,"gold_bonus":2}`), After: []byte(`{"gold":5,"gold_bonus":2}`)}}}
	if got := plan.Overwrites(); len(got) > 0 {
		t.Error(got)
	}
}
