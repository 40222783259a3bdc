package e2e

import (
	"os/exec"
	"strings"
	"testing"
)

func TestImportsPointOneWay(t *testing.T) {
	t.Parallel()
	const module = "github.com/questlog/questlog/"
	library := []string{module + "internal", module + "pipeline", module + "events", "kafka", "clickhouse", "arrow", "net/http", "database/sql"}
	service := []string{module + "internal/embedded", "kfake", "purego"}
	for pkg, barred := range map[string][]string{
		"bandit": library, "irl": library, "irl/story/load": library, "irl/storymap": library, "abtest": library,
		"events":     {module + "internal", module + "pipeline"},
		"pipeline":   {module + "internal"},
		"cmd/ingest": service, "cmd/learner": service, "cmd/report": service,
	} {
		out, err := exec.Command("go", "list", "-deps", module+pkg).Output()
		if err != nil {
			t.Fatal(err)
		}
		for dependency := range strings.FieldsSeq(string(out)) {
			for _, name := range barred {
				if strings.Contains(strings.ToLower(dependency), name) {
					t.Errorf("%s imports %s", pkg, dependency)
				}
			}
		}
	}
}
