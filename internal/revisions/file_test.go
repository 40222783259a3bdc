package revisions

import (
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/config"
)

func TestAFileDoesNotUndoAStopThatWasMadeElsewhere(t *testing.T) {
	parse := func(variant string) *config.Config {
		c, err := config.Parse([]byte("experiments: [{id: x, variants: [{name: a}, {name: b"+variant+"}]}]"), "questlog.yaml")
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	open, stopped := parse(""), parse(", stopped: true")
	// after returns a history in which a file was applied, and b is now stopped.
	after := func(applied *config.Config) *History {
		h := &History{Document: stopped.Document}
		h.fileVersions = []fileVersion{*h.versionOf(fileOf(applied), nil)}
		return h
	}
	if _, err := FromFile(open, "ci", "", ReplaceEdits).Revise(after(open)); err == nil || !strings.Contains(err.Error(), `"b" of "x" has been stopped`) {
		t.Errorf("a stop from the site: %v", err)
	}
	for name, c := range map[string]struct {
		earlier, now *config.Config
		merging      Merging
	}{"the file's own stop": {stopped, open, ReplaceEdits}, "the file stops it too": {open, stopped, ReplaceEdits}, "asked for": {open, open, ReplaceStops}} {
		if got, err := FromFile(c.now, "ci", "", c.merging).Revise(after(c.earlier)); err != nil || len(got.ChangesTo(c.now.Document)) > 0 {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAFileThatAnotherMachineHasSinceAppliedHasNoChangesOfItsOwn(t *testing.T) {
	version := func(source, primary string) file {
		c, err := config.Parse([]byte("primary: "+primary), "questlog.yaml")
		if err != nil {
			t.Fatal(err)
		}
		return file{source: source, document: c.Document}
	}
	h := new(History)
	for _, f := range []file{version("server", "oldest"), version("laptop", "old"), version("server", "new")} {
		h.fileVersions = append(h.fileVersions, fileVersion{Source: f.source, Digest: f.digest()})
	}
	for _, c := range []struct {
		source, primary string
		seen            bool
	}{{"laptop", "old", true}, {"laptop", "new", true}, {"laptop", "oldest", false}, {"laptop", "draft", false}, {"a copy", "old", false}} {
		if h.hasNothingNew(version(c.source, c.primary)) != c.seen {
			t.Errorf("want %+v", c)
		}
	}
}
