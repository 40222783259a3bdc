package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/quest"
)

func TestSimulateTakesTheConfigsCatalogAndRulesAndStartsNoServer(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"game.yaml":  "quests: quests.csv\nboard: {size: 2}\n",
		"quests.csv": "id,type,title\na,fish,A\nb,fish,B\nc,mine,C\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	c := &cli{Data: filepath.Join(dir, "data"), Common: app.Common{Config: filepath.Join(dir, "game.yaml")}}
	plan, _, err := (&simulateCommand{Population: []string{"Bored"}, MaxPerType: 2}).plan(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(plan.Catalog.Types(), []quest.Type{"fish", "mine"}) || plan.Rules.Size != 2 || plan.Rules.MaxPerType != 2 ||
		len(plan.Populations) != 1 || plan.Populations[0].Name != "bored" {
		t.Errorf("got %+v", plan)
	}
	if _, err := os.Stat(c.Data); err == nil {
		t.Error("the data folder was made")
	}
}
