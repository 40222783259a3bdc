package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestTutorial runs the page's sh blocks in one shell, and looks for its text blocks, in order, in what they print.
func TestTutorial(t *testing.T) {
	t.Parallel()
	bash, err := exec.LookPath("bash")
	if _, noCurl := exec.LookPath("curl"); err != nil || noCurl != nil {
		t.Skip("the tutorial needs bash and curl")
	}
	page, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	script, want := "set -e\nRANDOM=1\ntrap 'kill $(jobs -p) 2>/dev/null; wait' EXIT\n", "(?s)"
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
