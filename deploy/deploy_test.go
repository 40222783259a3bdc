// Package deploy_test holds the deployment files to the code that they run.
package deploy_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
)

func TestMain(m *testing.M) { embeddedtest.Main(m) }

// matches returns the first group of each match in the files under root, and needs some.
func matches(t *testing.T, root, pattern string) (found []string) {
	t.Helper()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == ".env" || strings.HasSuffix(path, ".go") {
			return err
		}
		text, err := os.ReadFile(path)
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1) {
			found = append(found, match[1])
		}
		return err
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("no %s in %s (%v)", pattern, root, err)
	}
	return found
}

func TestAlertsUseMetricsThatTheServicesExport(t *testing.T) {
	running := apptest.Start(t, "quests: quests.csv")
	descriptions := make(chan *prometheus.Desc, 1000)
	running.Metrics.Describe(descriptions)
	close(descriptions)
	var exported string
	for description := range descriptions {
		exported += description.String()
	}
	for _, metric := range matches(t, "prometheus/alerts.yml", `\b(questlog_\w+?)(?:_bucket|_count)?\b`) {
		if !strings.Contains(exported, `"`+metric+`"`) {
			t.Errorf("no service exports %s", metric)
		}
	}

	apptest.Post[struct{}](running, "/v1/proposals", `{"player":"p"}`)
	const series = `questlog_http_request_duration_seconds_count{code="200",route="POST /v1/proposals"}`
	embeddedtest.WaitFor(t, "the labels that the rules select by", func() bool {
		_, body := running.Do("GET", "/metrics", nil)
		return strings.Contains(string(body), series)
	})
}

func TestVariablesAreFlagsOfTheServices(t *testing.T) {
	var flags struct {
		app.Common `embed:""`
		app.HTTP   `embed:""`
	}
	var known []string
	for _, flag := range kong.Must(&flags, kong.DefaultEnvars("QUESTLOG"), kong.Vars{"log_format": "json", "listen": ":8080"}).Model.Flags {
		known = append(known, flag.Envs...)
	}
	for _, variable := range matches(t, ".", `\b(QUESTLOG_\w+)`) {
		if !slices.Contains(known, variable) {
			t.Errorf("no flag reads %s", variable)
		}
	}
}

func TestTheImagesBuildContextHasEveryPackageOfTheServices(t *testing.T) {
	admitted, err := os.ReadFile("Dockerfile.dockerignore")
	if err != nil {
		t.Fatal(err)
	}
	packages, err := exec.Command("go", "list", "-deps", "../cmd/ingest", "../cmd/learner", "../cmd/report").Output()
	if err != nil {
		t.Fatal(err)
	}
	folders := regexp.MustCompile(`(?m)/questlog/(\w+)`).FindAllSubmatch(packages, -1)
	if len(folders) == 0 {
		t.Fatal("no package was listed")
	}
	for _, folder := range folders {
		if !strings.Contains(string(admitted), "\n!"+string(folder[1])+"\n") {
			t.Fatalf("Dockerfile.dockerignore leaves out %s", folder[1])
		}
	}
}
