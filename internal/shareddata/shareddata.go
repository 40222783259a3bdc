// Package shareddata finds the reference data sets that tests compare against.
// They belong to their authors, so they live beside the checkout and not in it.
package shareddata

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

var moduleFile = sync.OnceValues(exec.Command("go", "env", "GOMOD").Output)

// Path returns the location of a reference file, such as "farmquest/events.jsonl".
// Where it is absent the test is skipped, or fails if CI is set.
func Path(tb testing.TB, name string) string {
	tb.Helper()
	module, err := moduleFile()
	if err != nil {
		tb.Fatalf("find the checkout: %v", err)
	}
	path := filepath.Join(filepath.Dir(string(module)), "..", "shared", "data", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		if os.Getenv("CI") != "" {
			tb.Fatalf("reference data is missing: %v", err)
		}
		tb.Skipf("reference data is missing: %v", err)
	}
	return path
}
