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
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "../../...").Output()
	must(t, err)
	dependencies := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		dependencies[strings.TrimPrefix(paths[0], module)] = paths[1:]
	}
	for pkg, barred := range map[string][]string{
		"bandit": pure, "quest": pure, "api": pure, "experiment": pure, "analysis": pure, "person": library, "condition": library,
		"irl": library, "irl/story/load": library, "irl/storymap": library, "abtest": library, "metric": library,
		"events":       {module + "internal", module + "pipeline"},
		"client":       {module + "internal", module + "pipeline", module + "bandit", "arrow", "cel-go", "antlr"},
		"pipeline":     {module + "internal"},
		"internal/web": {module + "internal/learner"}, "internal/lab/sim": {module + "internal/learner"}, "internal/lab/backtest": {module + "internal/learner"},
		"cmd/ingest": service, "cmd/learner": service, "cmd/report": service,
	} {
		if dependencies[pkg] == nil {
			t.Errorf("there is no package %s", pkg)
		}
		for _, dependency := range dependencies[pkg] {
			for _, name := range barred {
				if strings.Contains(strings.ToLower(dependency), name) && dependency != "database/sql/driver" { // which is only interfaces
					t.Errorf("%s imports %s", pkg, dependency)
				}
			}
		}
	}
}
