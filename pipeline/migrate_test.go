package pipeline

import (
	"io/fs"
	"strings"
	"testing"
)

func TestEveryTableOfAReplicatedDatabaseIsReplicatedWithoutDeduplication(t *testing.T) {
	files, err := migrations(true)
	if err != nil {
		t.Fatal(err)
	}
	names, _ := fs.Glob(files, "*.sql")
	tables := 0
	for _, name := range names {
		sql, _ := fs.ReadFile(files, name)
		for _, statement := range strings.Split(string(sql), "CREATE TABLE")[1:] {
			if tables++; strings.Contains(statement, "ENGINE = Memory") {
				continue
			}
			if !strings.Contains(statement, "ENGINE = Replicated") || !strings.Contains(statement, "\nSETTINGS replicated_deduplication_window = 0, ") {
				t.Errorf("%s: CREATE TABLE%.60s", name, statement)
			}
		}
	}
	if tables == 0 {
		t.Error("no table was found")
	}
}
