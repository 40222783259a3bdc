package catalogfile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/config/catalogfile"
)

func read(t *testing.T, text string) ([]bandit.Quest, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "quests.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return catalogfile.Read(path)
}

func TestExampleCatalog(t *testing.T) {
	quests, err := catalogfile.Read("../../../examples/quests.csv")
	if err != nil {
		t.Fatal(err)
	}
	counts := map[string]int{}
	for _, quest := range quests {
		counts[string(quest.Type)]++
	}
	if got := fmt.Sprint(counts); got != "map[acquire:19 build:33 craft:22 kill:27]" {
		t.Errorf("got %s", got)
	}
}

func TestCatalogSavedByAGermanSpreadsheet(t *testing.T) {
	got, err := read(t, "Quests;;;;;\r\n\r\nTitle;ID;Type;Weight;Enabled;Notes\r\nWölfe, drei;007;kill;1,250;;x\r\nZaun;b;build;0,5;FALSCH;\r\nBrot;c;craft;;1;\r\n")
	want := []bandit.Quest{
		{ID: "007", Type: "kill", Title: "Wölfe, drei", Weight: 1.25, Enabled: true},
		{ID: "b", Type: "build", Title: "Zaun", Weight: 0.5},
		{ID: "c", Type: "craft", Title: "Brot", Weight: 1, Enabled: true},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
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
		if _, err := read(t, text); err == nil || !strings.Contains(err.Error(), "quests.csv: "+want) {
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
	if _, err := read(t, text.String()); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := read(t, text.String()+"last,kill,"); err == nil {
		t.Error("past the limit: no error")
	}
}

func TestCatalogThatStopsBeforeItsLastTitleIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "quests.csv")
	if err := os.WriteFile(path, []byte("id,type,title\na,kill,A\nb,ki"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := catalogfile.Read(path); err == nil || !strings.Contains(err.Error(), "row 3: the row has fewer cells") {
		t.Errorf("got %v", err)
	}
}
