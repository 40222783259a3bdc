package importer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/dataio/importer"
	"github.com/questlog/questlog/internal/dataio/table"
)

var players = importer.Options{Experiment: "gate", Player: "user", Variant: "group"}

const latestRows = "SELECT concat(player, ' ', argMax(variant, time), ' ', JSONExtractRaw(argMax(extra, time), 'metrics')) FROM event_log WHERE type = 'player_row' GROUP BY player ORDER BY player"

func TestNumberAndBooleanColumnsAreMetrics(t *testing.T) {
	s := start(t)
	got := s.load(`Gate test;;;;;;
User;Group;Game Rounds;Came back;Win rate;Sex;Joined
1;none;1.234;yes;45,5%;F;2027-01-09
2;late;NA;0;;M;2027-01-09
3;late;7;FALSE;1%;F;2027-01-09
Total;;1.241;;;;
`, players)
	s.expectRefusals()
	s.expect(latestRows,
		`1 none {"came_back":true,"game_rounds":1234,"win_rate":0.455}`,
		`2 late {"came_back":false,"game_rounds":null,"win_rate":null}`,
		`3 late {"came_back":false,"game_rounds":7,"win_rate":0.01}`)
	if notes := strings.Join(got.Notes, "\n"); !strings.Contains(notes, `row 6 ("Total")`) || !strings.Contains(notes, `not metrics: "sex"`) {
		t.Errorf("notes: %s", notes)
	}
}

func TestCorrectedTableReplacesValuesAndCanBeUndone(t *testing.T) {
	s := start(t)
	const (
		first     = "user,group,spend\nit's\\ \"é\",a,1\nq,a,2\nr,a,3\ns,a,\n"
		corrected = "user,group,spend\nit's\\ \"é\",a,1\nq,b,2\nr,a,\ns,a,\n"
	)
	for i, step := range []struct {
		text string
		sent int
	}{{first, 4}, {first, 0}, {corrected, 2}, {corrected, 0}, {first, 2}, {"user,group,level\nq,a,9\n", 1}, {first, 0}} {
		if got := s.load(step.text, players); got.Sent != step.sent {
			t.Errorf("import %d: got %+v, want %d sent", i+1, got, step.sent)
		}
	}
	s.expect(latestRows, `it's\ "é" a {"spend":1}`, `q a {"level":9}`, `r a {"spend":3}`, `s a {"spend":null}`)
}

func TestLargeTableIsComparedInParts(t *testing.T) {
	s := start(t)
	var text strings.Builder
	text.WriteString("user,group,spend\n")
	for i := range 3000 {
		fmt.Fprintf(&text, "7%050d,a,%d\n", i, i)
	}
	s.load(text.String(), players)
	if got := s.load(strings.Replace(text.String(), ",2999\n", ",1\n", 1), players); got.Sent != 1 || got.Unchanged != 2999 {
		t.Errorf("got %+v", got)
	}
}

func TestOneBadRowRefusesTheTable(t *testing.T) {
	s := start(t)
	for row, want := range map[string]string{
		"good,a,2":                        `"good" has different values of "spend" in rows 2 and 4: give each player one row`,
		"dirty,a,about 5":                 `row 4, column "spend": "about 5" is not a number`,
		"hidden,a,#####":                  `"#####" is not a number`,
		"vast,a,1e200":                    `row 4: "metrics.spend" must be`,
		strings.Repeat("x", 300) + ",a,1": `row 4: "player" is 300 bytes long`,
		"1.23E+17,a,1":                    `row 4, column "user": "1.23E+17" is a long id`,
		"nogroup,,1":                      `row 4, column "group"`,
		"short,a":                         "row 4: the row has fewer cells",
		"Total,all,9":                     `row 4, column "user": "Total" looks like`,
	} {
		if _, err := s.try("user,group,spend\ngood,a,1\nfine,b,3\n"+row+"\n", players); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %s", row, err, want)
		}
	}
	s.expect("SELECT (SELECT count() FROM event_log WHERE type = 'player_row') + (SELECT count() FROM rejects)", "0")
}

func TestRowsOfOnePlayerAreCombined(t *testing.T) {
	s := start(t)
	const purchases = `user,group,price,level,paid,orders,score
ann,a,2,7,yes,1,10
bob,b,0,3,no,0,
ann,a,2,9,yes,1,
ann,a,0.5,8,no,1,20
cy,b,4,1,yes,1,5
`
	opts := players
	opts.Combine = map[string]importer.Rule{"": importer.Sum, "Level": importer.Max, "score": importer.Mean}
	s.load(purchases, opts)
	s.expect(latestRows,
		`ann a {"level":9,"orders":3,"paid":true,"price":4.5,"score":15}`,
		`bob b {"level":3,"orders":0,"paid":false,"price":0,"score":null}`,
		`cy b {"level":1,"orders":1,"paid":true,"price":4,"score":5}`)
	again := s.load(purchases, opts)
	s.expectNote(again, `"orders" is summed, though`)
	if again.Unchanged != 3 {
		t.Errorf("again: got %+v", again)
	}
	s.expectNote(s.load("user,group,price\ndee,a,1\ndee,a,1.0\n", players), "counted once")
}

func TestPlayerInTwoVariantsHasSwitchedUntilCorrected(t *testing.T) {
	s := start(t)
	const both = "user,group,spend\np,a,1\nq,a,1\np,b,2\n"
	const latestVariants = `SELECT arrayStringConcat(arraySort(groupArray(variant))) FROM event_log
		WHERE player = 'p' AND time = (SELECT max(time) FROM event_log WHERE player = 'p')`
	s.expectNote(s.load(both, players), "count as switched: 1")
	s.expect(latestVariants, "ab")
	if got := s.load(both, players); got.Sent != 0 {
		t.Errorf("again: got %+v", got)
	}
	s.load("user,group,spend\np,b,2\n", players)
	s.expect(latestVariants, "b")
}

func TestFailedFormulaIsNoValueAndYesIsReadInOtherLanguages(t *testing.T) {
	s := start(t)
	got := s.load("user;group;ratio;gekauft;language\n1;a;#DIV/0!;Ja;ja\n2;a;0,5;nein;ja\n3;b;#WERT!;ja;de\n4;b;inf;nein;no\n", players)
	s.expect(latestRows, `1 a {"gekauft":true,"ratio":null}`, `2 a {"gekauft":false,"ratio":0.5}`,
		`3 b {"gekauft":true,"ratio":null}`, `4 b {"gekauft":false,"ratio":null}`)
	s.expectNote(got, `"ratio" 3 (3 with an error`)
}

func TestIgnoredColumnIsStoredNowhere(t *testing.T) {
	s := start(t)
	opts := players
	opts.Ignore = []string{"Phone"}
	s.load("user,group,phone,phone\n1,a,5550100,5550101\n", opts)
	s.expect(latestRows, "1 a {}")
}

func TestTableThatWouldMisleadIsRefusedWhole(t *testing.T) {
	s := start(t)
	const ambiguous = "user;group;spend\n1;a;12\n2;a;1.234\n"
	for text, want := range map[string]string{
		ambiguous:                            `row 3, column "spend": "1.234" is 1.234 with a decimal point and 1234 with a decimal comma`,
		"user,group\n1,Control\n2,control\n": `row 3, column "group": "control" is written "Control" in row 2`,
		"user,group,spend\n1,a,1\n1,a,2\n2,a,3\n2,a,4\n":                              "--combine sum",
		"user,group\n76561197960287900,a\n76561197960435500,a\n76561198006409500,b\n": `row 2, column "user": "76561197960287900" and every other long id`,
		"userid,version\n1,a\n": `no column named "user" or "group": the header (row 1) has "userid", "version"`,
	} {
		if _, err := s.try(text, players); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	s.expect(latestRows)
	settled := players
	settled.Decimal = table.Comma
	s.load(ambiguous, settled)
	s.expect(latestRows, `1 a {"spend":12}`, `2 a {"spend":1234}`)
}

func TestVersionsAreNoMetricAndDoNotSettleTheDecimalMark(t *testing.T) {
	s := start(t)
	for _, heading := range []string{"app_version", "clientVersion", "build"} {
		if _, err := s.try("user;group;gold;"+heading+"\n1;a;1.234;1.10\n", players); err == nil || !strings.Contains(err.Error(), "--decimal") {
			t.Errorf("%s: got %v", heading, err)
		}
	}
	got := s.load("user;version;gold;app_version;conversion;time_to_build\n1;a;1.234;1.10;0,25;2,5\n",
		importer.Options{Experiment: "gate", Player: "user", Variant: "version"})
	s.expect(latestRows, `1 a {"conversion":0.25,"gold":1234,"time_to_build":2.5}`)
	s.expectNote(got, `"app_version" holds versions`)
	s.expectNote(got, `in column "gold", "1.234" is read as 1234`)
}

func TestAccountingZeroIsZeroAndMissingCellsAreCounted(t *testing.T) {
	s := start(t)
	got := s.load("user,group,spend,level\n1,a, -   ,\n2,a, $-   ,NA\n3,a,-,3\n4,a, 4.99 ,4\n", players)
	s.expect(latestRows, `1 a {"level":null,"spend":0}`, `2 a {"level":null,"spend":0}`, `3 a {"level":3,"spend":null}`, `4 a {"level":4,"spend":4.99}`)
	s.expectNote(got, `in 4 rows: "spend" 1 (1 with a dash: write 0 if that is what it means), "level" 2`)
}

func TestColumnOfZerosAndOnesIsBooleanUntilCorrectedOtherwise(t *testing.T) {
	s := start(t)
	const values = "SELECT value FROM player_metrics WHERE metric = 'paid' ORDER BY player"
	s.load("user,group,paid\n1,a,0\n2,a,1\n", players)
	s.expect(latestRows, `1 a {"paid":false}`, `2 a {"paid":true}`)
	s.expect(values, "0", "1")
	if got := s.load("user,group,paid\n1,a,0.0\n2,a,1.0\n", players); got.Unchanged != 2 {
		t.Errorf("as pandas writes it: got %+v", got)
	}
	s.load("user,group,paid\n1,a,0\n2,a,2\n", players)
	s.expect(latestRows, `1 a {"paid":0}`, `2 a {"paid":2}`)
	s.load("user,group,paid\n1,a,1\n", players)
	s.expect(values, "1", "2")
	s.load("user,group,paid\n1,a,1\n2,a,0\n", players)
	s.expect("SELECT metrics.boolean FROM player_totals(experiment = '', from = '', to = '', paired = false, overrides = '')", "[true]", "[true]")
}

func TestVariantsThatPandasWroteAsFloatsAreWhole(t *testing.T) {
	s := start(t)
	s.load("user,group\n1,0.0\n2,1.0\n", players)
	s.expect(latestRows, "1 0 {}", "2 1 {}")
}
