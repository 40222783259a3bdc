package e2e

import (
	"os/exec"
	"strings"
	"testing"
)

func TestImportsPointOneWay(t *testing.T) {
	t.Parallel()
	const module = "github.com/questlog/questlog/"
	pure := []string{module + "internal", module + "pipeline", "kafka", "clickhouse", "net/http", "database/sql"}
	library := append([]string{module + "events", "arrow"}, pure...)
	service := []string{module + "internal/embedded", "kfake", "purego"}
	for pkg, barred := range map[string][]string{
		"bandit": pure, "quest": pure, "api": pure, "experiment": pure, "analysis": pure, "person": library, "condition": library,
		"irl": library, "irl/story/load": library, "irl/storymap": library, "abtest": library, "metric": library,
		"events":       {module + "internal", module + "pipeline"},
		"client":       {module + "internal", module + "pipeline", module + "bandit", "arrow", "cel-go", "antlr"},
		"pipeline":     {module + "internal"},
		"internal/web": {module + "internal/learner"}, "internal/lab/sim": {module + "internal/learner"}, "internal/lab/backtest": {module + "internal/learner"},
		"cmd/ingest": service, "cmd/learner": service, "cmd/report": service,
	} {
		out, err := exec.Command("go", "list", "-deps", module+pkg).Output()
		if err != nil {
			t.Fatal(err)
		}
		for dependency := range strings.FieldsSeq(string(out)) {
			for _, name := range barred {
				if strings.Contains(strings.ToLower(dependency), name) && dependency != "database/sql/driver" { // which is only interfaces
					t.Errorf("%s imports %s", pkg, dependency)
				}
			}
		}
	}
}
