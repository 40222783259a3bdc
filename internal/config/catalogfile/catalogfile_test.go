package catalogfile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/config/catalogfile"
	"github.com/questlog/questlog/quest"
)

func read(t *testing.T, text string) (*bandit.Catalog, []string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "quests.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := catalogfile.Read(path, []string{"daily", "default"})
	if err == nil { // its rows are what the config logs
		again, err := catalogfile.FromRows(file.Rows, []string{"daily", "default"})
		if err != nil || fmt.Sprint(again.Catalog.Quests()) != fmt.Sprint(file.Catalog.Quests()) || !reflect.DeepEqual(again.Rows, file.Rows) {
			t.Errorf("the rows %v do not read as the file does: %v", file.Rows, err)
		}
	}
	return file.Catalog, file.Warnings, err
}

func TestExampleCatalog(t *testing.T) {
	file, err := catalogfile.Read("../../../examples/quests.csv", []string{"default"})
	catalog, warnings := file.Catalog, file.Warnings
	if err != nil || warnings != nil {
		t.Fatal(err, warnings)
	}
	counts := map[string]int{}
	for _, quest := range catalog.Quests() {
		counts[string(quest.Type)]++
	}
	if got := fmt.Sprint(counts); got != "map[acquire:19 build:33 craft:22 kill:27]" {
		t.Errorf("got %s", got)
	}
}

func TestCatalogSavedByAGermanSpreadsheet(t *testing.T) {
	catalog, _, err := read(t, "Quests;;;;;\r\n\r\nTitle;ID;Type;Weight;Enabled;Notes\r\nWölfe, drei;007;kill;1,250;;x\r\nZaun;b;build;0,5;FALSCH;\r\nBrot;c;craft;;1;\r\n")
	want := []bandit.Quest{
		{ID: "007", Type: "kill", Title: "Wölfe, drei", Weight: 1.25, Enabled: true},
		{ID: "b", Type: "build", Title: "Zaun", Weight: 0.5},
		{ID: "c", Type: "craft", Title: "Brot", Weight: 1, Enabled: true},
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, q := range want {
		if got, _ := catalog.Quest(q.ID); !reflect.DeepEqual(got, q) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestTagsRewardsRulesAndData(t *testing.T) {
	catalog, warnings, err := read(t, `id,type,title,Tags.Zone,rewards,board,when,requires,once,cooldown,starts,ends,data.iconId
a,kill,A,marsh,gold:1.5 | map|mod:stone:3,Daily,context.os == “ios”,b|c,yes,1d 12h,1/2/2027,46446,007
b,kill,B,,,,,,,,13/2/2027
c,kill,C
`)
	if err != nil || warnings != nil {
		t.Fatal(err, warnings)
	}
	got, _ := catalog.Quest("a")
	want := bandit.Quest{
		ID: "a", Type: "kill", Title: "A", Weight: 1, Enabled: true, Tags: map[string]string{"zone": "marsh"}, Data: map[string]string{"iconId": "007"},
		Rewards: []bandit.Reward{{Item: "gold", Amount: 1.5}, {Item: "map"}, {Item: "mod:stone", Amount: 3}},
		Boards:  []string{"daily"}, When: got.When, Requires: []quest.ID{"b", "c"}, Once: true, Cooldown: 36 * time.Hour,
		Starts: time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC), Ends: time.Date(2027, 2, 28, 0, 0, 0, 0, time.UTC),
	}
	if !reflect.DeepEqual(got, want) || got.When.String() != `context.os == "ios"` {
		t.Errorf("got %+v", got)
	}
}

func TestColumnWithNoEffectIsNamedWithTheNearest(t *testing.T) {
	for column, want := range map[string]string{
		"reward": `"rewards"`, "cooldwn": `"cooldown"`, "tag.zone": `"tags.zone"`,
		"min_level": `"when"`, "End date": `"ends"`, "zone": `"tags.zone"`,
	} {
		_, warnings, err := read(t, "id,type,title,"+column+"\na,kill,A,1\n")
		if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], fmt.Sprintf("%q has no effect: the nearest known column is %s", column, want)) {
			t.Errorf("%s: got %q, %v", column, warnings, err)
		}
	}
}

func TestBadRuleIsRefusedWithItsRow(t *testing.T) {
	for _, c := range []struct{ column, first, second, want string }{
		{"requires", "b", "a", `row 2, column "requires": "a" could never be shown, as it requires itself: a requires b requires a`},
		{"requires", "", "z", `row 3, column "requires": there is no quest "z"`},
		{"board", "daily", "weekly", `row 3, column "board": there is no board "weekly": use daily, default`},
		{"when", "", "level > 3", `row 3, column "when": undeclared reference to 'level'`},
		{"cooldown", "1h", "24", `row 3, column "cooldown": "24" is not a length of time`},
		{"ends", "", "soon", `row 3, column "ends": "soon" is not a date`},
		{"ends", "", "1/2/2027", `row 3, column "ends": "1/2/2027" could be`},
		{"once", "", "twice", `row 3, column "once": "twice" is neither`},
		{"rewards", "", "gold:lots", `row 3, column "rewards": the amount in "gold:lots"`},
		{"rewards", "", "gold;map", `row 3, column "rewards": "gold;map" looks like several items`},
		{"tags.zone", "Marsh", "marsh", `row 3, column "tags.zone": "marsh" is written "Marsh" in row 2`},
	} {
		_, _, err := read(t, fmt.Sprintf("id,type,title,%s\na,kill,A,%s\nb,kill,B,%s\n", c.column, c.first, c.second))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestErrorsNameFileRowAndColumn(t *testing.T) {
	const start = "id,type,title,weight,enabled\na,kill,A\n"
	for text, want := range map[string]string{
		start + "\na,build,B":              `row 4, column "id": "a" is also the id in row 2`,
		start + "b,Kill,B":                 `row 3, column "type": "Kill" is written "kill" in row 2`,
		start + "b,,B":                     `row 3, column "type": the value is missing`,
		start + "1.23E+17,kill,B":          `row 3, column "id": "1.23E+17" is a long id`,
		start + "b,kill,B,-1":              `row 3, column "weight": "-1" is negative`,
		start + `b,kill,B,"1,250"`:         `row 3, column "weight": "1,250" is 1250 with a decimal point`,
		start + "b,kill,B,1,perhaps":       `row 3, column "enabled": "perhaps" is neither`,
		"id,type,title\na,kill,Rats, bats": `row 2: cell 4 ("bats") has no heading`,
		"id,kind,title\n":                  `no column named "type"`,
		"id,type,title\n":                  "there are no quests",
	} {
		if _, _, err := read(t, text); err == nil || !strings.Contains(err.Error(), "quests.csv: "+want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestCatalogSizeLimit(t *testing.T) {
	var text strings.Builder
	text.WriteString("id,type,title\n")
	for i := range catalogfile.MaxQuests {
		fmt.Fprintf(&text, "%d,kill,\n", i)
	}
	if _, _, err := read(t, text.String()); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, _, err := read(t, text.String()+"last,kill,"); err == nil {
		t.Error("past the limit: no error")
	}
}

func TestCatalogThatStopsBeforeItsLastTitleIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "quests.csv")
	if err := os.WriteFile(path, []byte("id,type,title\na,kill,A\nb,ki"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := catalogfile.Read(path, nil); err == nil || !strings.Contains(err.Error(), "row 3: the row has fewer cells") {
		t.Errorf("got %v", err)
	}
}
