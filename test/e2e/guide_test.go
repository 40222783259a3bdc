package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// guideShell starts the script. Each sleep in the guide waits for a change to the config, so here it waits for just that.
const guideShell = `set -e
RANDOM=1
trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
sleep() {
  changes=$((changes + 1))
  for _ in $(seq 600); do
    if (( $(grep -c 'reloaded the config' questlog.log) >= changes )); then return; fi
    command sleep 0.1
  done
  return 1
}
`

// TestGuide runs the page's sh blocks in one shell, and looks for its text blocks, in order, in what they print.
// Its console blocks, which install Questlog and start the demo, are left to other tests.
func TestGuide(t *testing.T) {
	t.Parallel()
	bash, err := exec.LookPath("bash")
	if _, noCurl := exec.LookPath("curl"); err != nil || noCurl != nil {
		t.Skip("the guide needs bash and curl")
	}
	page, err := os.ReadFile("../../docs/guide.md")
	if err != nil {
		t.Fatal(err)
	}
	script, want := guideShell, "(?s)"
	for _, block := range regexp.MustCompile("(?s)```(sh|text)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if block[1] == "sh" {
			script += block[2]
		} else {
			want += strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(block[2])), "…", `[^\n]*`) + ".*"
		}
	}
	address := freeAddress(t)
	env := []string{"QUESTLOG_LISTEN=" + address, "PATH=" + bin + string(filepath.ListSeparator) + os.Getenv("PATH")}
	said, err := command(t.TempDir(), env, bash, "-c", strings.ReplaceAll(script, "127.0.0.1:8080", address)+"wait\ntrap - EXIT").CombinedOutput()
	if err != nil || !regexp.MustCompile(want).Match(said) {
		t.Errorf("%v: the commands printed\n%s\nand the page promises\n%s", err, said, want)
	}
}
