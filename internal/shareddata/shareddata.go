// Package shareddata finds the reference data sets that tests compare against.
// They belong to their authors, so they live beside the checkout and not in it.
package shareddata

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Path returns the location of a reference file, such as "farmquest/events.jsonl".
// Where it is absent the test is skipped, or fails if CI is set.
func Path(tb testing.TB, name string) string {
	tb.Helper()
	_, source, _, _ := runtime.Caller(0)
	path := filepath.Join(filepath.Dir(source), "..", "..", "..", "shared", "data", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		if os.Getenv("CI") != "" {
			tb.Fatalf("reference data is missing: %v", err)
		}
		tb.Skipf("reference data is missing: %v", err)
	}
	return path
}
