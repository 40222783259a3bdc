package schemas

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

func TestEveryTableThatIsOrderedByPlayerIsSharded(t *testing.T) {
	found := 0
	for _, sql := range Migrations() {
		for _, table := range regexp.MustCompile(`(?s)CREATE TABLE IF NOT EXISTS (\w+).*?ENGINE = \S+\s+(.*?)\n`).FindAllStringSubmatch(sql, -1) {
			// Aliases are few beside events, and are looked up by either of their ids.
			if regexp.MustCompile(`\bplayer\b`).MatchString(table[2]) && table[1] != "alias_facts" {
				if found++; ShardedBy[table[1]] == "" {
					t.Errorf("%s would all be on the first shard", table[1])
				}
			}
		}
	}
	for table := range ShardedBy {
		if !slices.Contains(TableNames(), table) || found == 0 {
			t.Errorf("no migration makes %s", table)
		}
	}
}

// A view that grows past this holds logic that belongs in Go, where it can be tested with no server.
func TestEveryViewIsShort(t *testing.T) {
	const most = 2500
	files, _ := filepath.Glob("views/*.sql")
	for _, file := range files {
		if sql, err := os.ReadFile(file); err != nil || len(sql) > most {
			t.Errorf("%s has %d bytes, and may have %d (%v)", file, len(sql), most, err)
		}
	}
	if files == nil {
		t.Error("there are no views")
	}
}
