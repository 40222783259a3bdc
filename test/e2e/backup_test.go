package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/questlog/questlog/api/adminapi"
)

func TestABackupTakenWhileServingHoldsAllThatWasAcknowledged(t *testing.T) {
	t.Parallel()
	dir, address := project(t, playtest), freeAddress(t)
	up, urls := spawn(t, dir, nil, "questlog", "up", "--listen", address), []string{"http://" + address}
	up.await("serving")
	live := startLoad(t, urls, urls)
	live.awaitBoards(200)
	live.mu.Lock()
	before := &load{t: t, acked: maps.Clone(live.acked)}
	live.mu.Unlock()
	questlog(t, dir, "backup", "monday.tar.gz")
	live.awaitBoards(50)
	live.stop()
	up.stop()
	live.check(questlog(t, dir, "sql", storedQuery))
	if left, _ := filepath.Glob(filepath.Join(dir, "questlog-data/backing-up/*")); len(left) > 0 {
		t.Errorf("the backup left %q", left)
	}

	questlog(t, dir, "restore", "monday.tar.gz", "--data", "restored")
	before.check(questlog(t, dir, "sql", storedQuery, "--data", "restored"))
	boards := questlog(t, dir, "sql", "SELECT count() FROM events WHERE player = 'p0-0' AND type = 'quest_proposal'", "--data", "restored")
	spawn(t, dir, nil, "questlog", "up", "--listen", address, "--data", "restored")
	if got := get[adminapi.Player](t, urls[0]+"/v1/players/p0-0"); fmt.Sprint(got.Boards) != boards || got.Boards == 0 {
		t.Errorf("the restored learner knows of %d boards, and %s are stored", got.Boards, boards)
	}
}

func TestRestoreTakesAWholeBackupIntoAnEmptyFolderOrNothing(t *testing.T) {
	t.Parallel()
	dir := project(t, playtest)
	importChat(t, dir, "")
	questlog(t, dir, "backup", "whole")
	whole, err := os.ReadFile(filepath.Join(dir, "whole"))
	if err != nil {
		t.Fatal(err)
	}
	flipped := bytes.Clone(whole)
	flipped[len(flipped)/2] ^= 1
	const manifest = `{"version":1,"format":1}`
	for name, c := range map[string]struct {
		file []byte
		want string
	}{
		"cut short":    {whole[:len(whole)/2], "cut short or damaged"},
		"a bit":        {flipped, "cut short or damaged"},
		"an export":    {[]byte(questlog(t, dir, "export")), "questlog import"},
		"newer":        {backupOf(`{"version":2,"format":1}`), "newer Questlog"},
		"a way out":    {backupOf(manifest, &tar.Header{Name: "kafka/../../beside"}), "no part of a data folder"},
		"a link out":   {backupOf(manifest, &tar.Header{Name: "kafka", Typeflag: tar.TypeSymlink, Linkname: ".."}), "within the folder"},
		"other things": {backupOf(manifest, &tar.Header{Name: "endpoints.json"}), "no part of a data folder"},
	} {
		if err := os.WriteFile(filepath.Join(dir, "bad"), c.file, 0o600); err != nil {
			t.Fatal(err)
		}
		_, said, err := try(dir, nil, "restore", "bad", "--data", "new")
		left, _ := filepath.Glob(filepath.Join(dir, "new/[ckr][lae][ifs]*"))
		if err == nil || !strings.Contains(said, c.want) || len(left) > 0 {
			t.Errorf("%s: restore said %q and left %q, want %q and nothing", name, said, left, c.want)
		}
	}
	if _, said, err := try(dir, nil, "restore", "whole"); err == nil || !strings.Contains(said, "already holds data") {
		t.Errorf("restoring over data said %q", said)
	}

	// As a restore that was killed leaves it.
	if err := errors.Join(os.MkdirAll(filepath.Join(dir, "new/clickhouse/half"), 0o700), os.WriteFile(filepath.Join(dir, "new/restoring"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, said, err := try(dir, nil, "export", "--data", "new"); err == nil || !strings.Contains(said, "questlog restore") {
		t.Errorf("using half a restore said %q", said)
	}
	questlog(t, dir, "restore", "whole", "--data", "new")
	if got, want := questlog(t, dir, "export", "--data", "new"), questlog(t, dir, "export"); got != want || want == "" {
		t.Errorf("the restored folder exports %d bytes, and the first %d", len(got), len(want))
	}
}

func backupOf(manifest string, entries ...*tar.Header) []byte {
	var file bytes.Buffer
	zipped := gzip.NewWriter(&file)
	archive := tar.NewWriter(zipped)
	_ = archive.WriteHeader(&tar.Header{Name: "backup.json", Size: int64(len(manifest))})
	_, _ = archive.Write([]byte(manifest))
	for _, entry := range entries {
		_ = archive.WriteHeader(entry)
	}
	_, _ = archive.Close(), zipped.Close()
	return file.Bytes()
}

func TestWhatWasErasedSinceABackupGoesAgain(t *testing.T) {
	t.Parallel()
	dir := project(t, playtest)
	const lines = `{"id":1,"type":"x","time":"never","player":"ann"}` + "\n" + `{"id":1,"type":"x","time":"never","player":"bo"}`
	must(t, os.WriteFile(filepath.Join(dir, "bad.jsonl"), []byte(lines), 0o600))
	_, _, _ = try(dir, nil, "import", "bad.jsonl") // which refuses both
	questlog(t, dir, "backup", "b.tar.gz")
	questlog(t, dir, "forget", "ann")
	must(t, os.WriteFile(filepath.Join(dir, "erasures.jsonl"), []byte(questlog(t, dir, "export", "--erasures")), 0o600))
	questlog(t, dir, "restore", "b.tar.gz", "--data", "restored")
	questlog(t, dir, "import", "erasures.jsonl", "--data", "restored")
	if left := questlog(t, dir, "sql", "SELECT groupArray(player) FROM rejects", "--data", "restored"); left != "['bo']" {
		t.Errorf("the restored folder has the rejects of %s", left)
	}
}
