package warehouse

import (
	"strings"
	"testing"

	"github.com/questlog/questlog/schemas"
)

func TestEveryTableOfAReplicatedDatabaseIsReplicatedWithoutDeduplication(t *testing.T) {
	store, tables := new(Store), 0
	store.schema.replicated.Store(true)
	for name, sql := range schemas.Migrations() {
		for _, statement := range strings.Split(store.withEngines(sql), "CREATE TABLE")[1:] {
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
