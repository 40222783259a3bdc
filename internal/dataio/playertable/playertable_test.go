package playertable_test

import (
	"archive/zip"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/internal/dataio/playertable"
	"github.com/questlog/questlog/internal/dataio/source"
	"github.com/questlog/questlog/internal/dataio/table"
)

var players = playertable.Options{Experiment: "gate", Player: "user", Variant: "group"}

type result struct {
	t           *testing.T
	rows, notes []string
	err         error
}

func read(t *testing.T, text string, opts playertable.Options) result {
	r := result{t: t}
	file := source.Open(t.Context(), strings.NewReader(text), nil)
	defer file.Close()
	r.notes, r.err = playertable.Read(t.Context(), file, opts, func(rows []playertable.Row) error {
		for _, row := range rows {
			r.rows = append(r.rows, fmt.Sprint(row.Player, " ", row.Variant, " ", gjson.GetBytes(row.Event(opts.Experiment, time.Now()), "metrics")))
		}
		return nil
	})
	return r
}

func (r result) expect(want ...string) result {
	r.t.Helper()
	if r.err != nil || !slices.Equal(r.rows, want) {
		r.t.Errorf("got %v, and:\n%s\nwant:\n%s", r.err, strings.Join(r.rows, "\n"), strings.Join(want, "\n"))
	}
	return r
}

func (r result) expectNote(want string) result {
	r.t.Helper()
	if notes := strings.Join(r.notes, "\n"); !strings.Contains(notes, want) {
		r.t.Errorf("notes:\n%s\nwant: %s", notes, want)
	}
	return r
}

func (r result) expectError(want string) {
	r.t.Helper()
	if r.err == nil || !strings.Contains(r.err.Error(), want) || len(r.rows) > 0 {
		r.t.Errorf("got %d rows and %v, want only %s", len(r.rows), r.err, want)
	}
}

func TestNumberAndBooleanColumnsAreMetrics(t *testing.T) {
	read(t, `Gate test;;;;;;
User;Group;Game Rounds;Came back;Win rate;Sex;Joined
1;none;1.234;yes;45,5%;F;2027-01-09
2;late;NA;0;;M;2027-01-09
3;late;7;FALSE;1%;F;2027-01-09
Total;;1.241;;;;
`, players).expect(
		`1 none {"came_back":true,"game_rounds":1234,"win_rate":0.455}`,
		`2 late {"came_back":false,"game_rounds":null,"win_rate":null}`,
		`3 late {"came_back":false,"game_rounds":7,"win_rate":0.01}`).expectNote(`row 6 ("Total")`).expectNote(`not metrics: "sex"`)
}

func TestOneBadRowRefusesTheTable(t *testing.T) {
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
		read(t, "user,group,spend\ngood,a,1\nfine,b,3\n"+row+"\n", players).expectError(want)
	}
}

func TestRowsOfOnePlayerAreCombined(t *testing.T) {
	opts := players
	opts.Combine = map[string]playertable.Rule{"": playertable.Sum, "Level": playertable.Max, "score": playertable.Mean, "won": playertable.Mean}
	read(t, `user,group,price,level,paid,orders,score,won
ann,a,2,7,yes,1,10,yes
bob,b,0,3,no,0,,no
ann,a,2,9,yes,1,,
ann,a,0.5,8,no,1,20,no
cy,b,4,1,yes,1,5,yes
`, opts).expect(
		`ann a {"level":9,"orders":3,"paid":true,"price":4.5,"score":15,"won":0.5}`,
		`bob b {"level":3,"orders":0,"paid":false,"price":0,"score":null,"won":0}`,
		`cy b {"level":1,"orders":1,"paid":true,"price":4,"score":5,"won":1}`).expectNote(`"orders" is summed, though`)
	read(t, "user,group,price\ndee,a,2\ndee,a,2.0\n", players).expect(`dee a {"price":2}`).expectNote("counted once")
}

func TestFailedFormulaIsNoValueAndYesIsReadInOtherLanguages(t *testing.T) {
	read(t, "user;group;ratio;gekauft;language\n1;a;#DIV/0!;Ja;ja\n2;a;0,5;nein;ja\n3;b;#WERT!;ja;de\n4;b;inf;nein;no\n", players).
		expect(`1 a {"gekauft":true,"ratio":null}`, `2 a {"gekauft":false,"ratio":0.5}`, `3 b {"gekauft":true,"ratio":null}`, `4 b {"gekauft":false,"ratio":null}`).
		expectNote(`"ratio" 3 (3 with an error`)
}

func TestIgnoredColumnIsLeftOut(t *testing.T) {
	opts := players
	opts.Ignore = []string{"Phone"}
	read(t, "user,group,phone,phone\n1,a,5550100,5550101\n", opts).expect("1 a {}")
}

func TestTableThatWouldMisleadIsRefusedWhole(t *testing.T) {
	const ambiguous = "user;group;spend\n1;a;12\n2;a;1.234\n"
	for text, want := range map[string]string{
		ambiguous:                            `row 3, column "spend": "1.234" is 1.234 with a decimal point and 1234 with a decimal comma`,
		"user,group\n1,Control\n2,control\n": `row 3, column "group": "control" is written "Control" in row 2`,
		"user,group,spend\n1,a,1\n1,a,2\n2,a,3\n2,a,4\n":                              "--combine sum",
		"user,group\n76561197960287900,a\n76561197960435500,a\n76561198006409500,b\n": `row 2, column "user": "76561197960287900" and every other long id`,
		"userid,version\n1,a\n":                                 `no column named "user" or "group": the header (row 1) has "userid", "version"`,
		strings.Repeat("x,", table.MaxColumns) + "user,group\n": "the header has 2002 columns; the limit is 2000",
	} {
		read(t, text, players).expectError(want)
	}
	settled := players
	settled.Decimal = table.Comma
	read(t, ambiguous, settled).expect(`1 a {"spend":12}`, `2 a {"spend":1234}`)
}

func TestVersionsAreNoMetricAndDoNotSettleTheDecimalMark(t *testing.T) {
	for _, heading := range []string{"app_version", "clientVersion", "build"} {
		read(t, "user;group;gold;"+heading+"\n1;a;1.234;1.10\n", players).expectError("the file does not show which it uses")
	}
	read(t, "user;version;gold;app_version;conversion;time_to_build\n1;a;1.234;1.10;0,25;2,5\n", playertable.Options{Experiment: "gate", Player: "user", Variant: "version"}).
		expect(`1 a {"conversion":0.25,"gold":1234,"time_to_build":2.5}`).
		expectNote(`"app_version" holds versions`).expectNote(`in column "gold", "1.234" is read as 1234`)
}

func TestAccountingZeroIsZeroAndMissingCellsAreCounted(t *testing.T) {
	read(t, "user,group,spend,level\n1,a, -   ,\n2,a, $-   ,NA\n3,a,-,3\n4,a, 4.99 ,4\n", players).
		expect(`1 a {"level":null,"spend":0}`, `2 a {"level":null,"spend":0}`, `3 a {"level":3,"spend":null}`, `4 a {"level":4,"spend":4.99}`).
		expectNote(`in 4 rows: "spend" 1 (1 with a dash: write 0 if that is what it means), "level" 2`)
}

func TestVariantsThatPandasWroteAsFloatsAreWhole(t *testing.T) {
	read(t, "user,group\n1,0.0\n2,1.0\n", players).expect("1 0 {}", "2 1 {}")
}

// archive zips files, given as names and contents in turn.
func archive(t *testing.T, files ...string) string {
	t.Helper()
	var out strings.Builder
	w := zip.NewWriter(&out)
	for i := 0; i < len(files); i += 2 {
		entry, err := w.Create(files[i])
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(entry, files[i+1]) // a builder takes all
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTableIsFoundInAnArchive(t *testing.T) {
	const one = "user,group\nr,a\n"
	read(t, archive(t, "__MACOSX/._t.csv", "\x00\x05", "Readme.txt", "Hello", "t.csv", one), players).expect("r a {}").expectNote(`passed over: "Readme.txt"`)
	read(t, archive(t, "a.csv", one, "b.csv", one), players).expectError(`it holds 2 files, such as "a.csv" and "b.csv"`)
}

func TestPartsOfAParquetTableAreOneTable(t *testing.T) {
	type row struct {
		User  int64    `parquet:"user"`
		Spend *float64 `parquet:"spend"`
	}
	part := func(rows ...row) string {
		var out strings.Builder
		if err := parquet.Write(&out, rows); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	read(t, archive(t, "group=a/0.parquet", part(row{1, new(1.234)}, row{2, nil}), "group=b/0.parquet", part(row{3, new(2.0)})), players).
		expect(`1 a {"spend":1.234}`, `2 a {"spend":null}`, `3 b {"spend":2}`)
}
