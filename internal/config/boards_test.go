package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/config"
)

func withCatalog(t *testing.T, yaml string) (*config.Config, error) {
	dir := t.TempDir()
	const catalog = "id,type,title,board,min_level\na,kill,A,,1\nb,kill,B,,1\nc,build,C,,1\nd,build,D,default,1\n"
	if err := os.WriteFile(filepath.Join(dir, "quests.csv"), []byte(catalog), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Parse([]byte("quests: quests.csv\n"+yaml), filepath.Join(dir, "questlog.yaml"))
}

func TestNamedBoardsTakeTheDefaultsAndNotEachOthersSettings(t *testing.T) {
	c, err := withCatalog(t, "board: {size: 2, max_active: 9}\nboards:\n  daily: {refresh: 1d}\n  plain:\n")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bandit.Rules{
		"":      {Name: "default", Size: 2, MaxActive: 9, MaxPerType: 1},
		"daily": {Name: "daily", Size: 3, MaxActive: 5, MaxPerType: 2, Refresh: 24 * time.Hour},
		"plain": {Name: "plain", Size: 3, MaxActive: 5, MaxPerType: 2},
	} {
		if got, err := c.Rules(name); err != nil || got != want || c.DirectorOf(want.Name, bandit.Adaptive).Rules() != want {
			t.Errorf("%q has %+v, %v", name, got, err)
		}
	}
	if len(c.Warnings) != 1 || !strings.Contains(c.Warnings[0], `quests.csv: the column "min_level" has no effect`) {
		t.Errorf("got %q", c.Warnings)
	}
}

func TestBadBoardsAreRefusedWithTheCause(t *testing.T) {
	for yaml, want := range map[string]string{
		"boards: {daily: {size: 0}}":                                                      "line 2: board.size and board.max_active must be at least 1",
		"goal: revenu":                                                                    `goal: there is no metric "revenu"`,
		"goal: odd\nmetrics: {odd: {sql: count()}}":                                       "goal: odd is written in SQL",
		"boards: {daily: {size: 4}}":                                                      "boards.daily.size is 4 but the catalog has 3",
		"boards: {daily: {max_per_type: 7}}":                                              "boards.daily.max_per_type is 7",
		"boards: {daily: {refresh: daily}}":                                               "line 2",
		"boards: {daily: {sise: 2}}":                                                      `unknown field "sise"`,
		"boards: {daily: {resets_at: dawn}}":                                              "line 2: resets_at: \"dawn\" must be a time of day",
		"boards: {daily: {resets_at: 04:00 Berlin}}":                                      `there is no time zone "Berlin"`,
		"boards: {daily: {resets_at: 04:00, refresh: 7h}}":                                "boards.daily.resets_at needs a refresh that is whole days",
		"board: {resets_at: Mon 04:00, refresh: 1d}":                                      "board.resets_at names a weekday",
		"boards: {daily: 3}":                                                              "line 2: write settings here",
		"board: {size: 2}\nboards: {default: {size: 1}}":                                  "the same board",
		"experiments: [{id: x, board: weekly, variants: [{name: random}, {name: cmab}]}]": `experiment "x": there is no board "weekly"`,
	} {
		if _, err := withCatalog(t, yaml); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", yaml, err, want)
		}
	}
}

func TestPinsAndSharesThatCannotBeMetAreRefusedWithTheirRows(t *testing.T) {
	for cells, want := range map[[3]string]string{
		{"true,", ",", "yes,"}:         `2 quests are pinned there at once: unpin some of "c" (row 2), "a" (row 4)`,
		{",20%", ",0.3", ",40 %"}:      `fill only 0.9 places: raise that of "c" (row 2), "b" (row 3), "a" (row 4)`,
		{",20", ",", ","}:              `row 2, column "max_share": "20" must be a share`,
		{",", "true,20%", ","}:         `row 3, column "max_share": "b" is pinned`,
		{"true,", ",12.5%", "no,100%"}: "",
	} {
		dir := t.TempDir()
		catalog := "id,type,title,pin,max_share\nc,kill,C," + cells[0] + "\nb,kill,B," + cells[1] + "\na,kill,A," + cells[2] + "\n"
		if err := os.WriteFile(filepath.Join(dir, "quests.csv"), []byte(catalog), 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := config.Parse([]byte("quests: quests.csv\nboard: {size: 1}\n"), filepath.Join(dir, "questlog.yaml"))
		if want == "" && (err != nil || c.Catalog.At(1).MaxShare != 0.125 || !c.Catalog.At(2).Pin) || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: got %v, want %s", cells, err, want)
		}
	}
}
