package importer_test

import (
	"fmt"
	"testing"
)

func TestExportsThatOverlapCountOnceThoughTheirFieldsDiffer(t *testing.T) {
	s := start(t)
	const first = `type,time,player,item,price
buy,2027-01-01 10:00:00,ann,axe,5
buy,2027-01-01 10:00:00,ann,axe,5
buy,2027-01-01 10:00:00,bo,axe,
buy,2027-01-01 12:00:00,bo,bow,7
`
	const withShop = `type,time,player,item,price,shop
buy,2027-01-01 10:00:00,ann,axe,5,north
buy,2027-01-01 10:00:00,ann,axe,5,north
buy,2027-01-01 10:00:00,ann,axe,5,north
sell,2027-01-01 12:00:00,bo,bow,7,north
buy,2027-01-01 12:00:00,bo,bow,8,north
buy,2027-01-01 10:00:00,bo,axe,5,north
buy,2027-01-01 10:00:00,bo,axe,,
buy,2027-01-02 10:00:00,bo,bow,7,north
`
	for i, step := range []struct {
		text                string
		overlapping, stored int
	}{
		{first, 0, 4},
		// Ann's third is new, and so are the events that disagree. Bo's axe with no price is there as it was, so the one with a price is another.
		{withShop, 2, 9},
		{withShop, 2, 9},
		{first, 0, 9},
		{`{"type":"buy","time":"2027-01-02T10:00:00Z","player":"bo","price":"7"}`, 1, 9},
	} {
		if got := s.load(step.text, nil); got.Overlapping != step.overlapping {
			t.Errorf("import %d: %+v, want %d overlapping", i+1, got, step.overlapping)
		}
		s.expect("SELECT count() FROM events", fmt.Sprint(step.stored))
	}
}
