package main

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/manual"
)

//go:generate go test -vet=off -run TestGeneratedPagesAreCurrent . -update

var update = flag.Bool("update", false, "write the generated pages of docs/")

func TestGeneratedPagesAreCurrent(t *testing.T) {
	pages, err := manual.Pages(app.NewParser(new(cli), "questlog", "", logAsText).Model)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range pages {
		path := filepath.Join("../../docs", name)
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		got, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(string(got), want); diff != "" {
			t.Errorf("docs/%s is stale: run go generate ./cmd/questlog\n%s", name, diff)
		}
	}
}
