package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/questlog/questlog/api/adminapi"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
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
	other := t.TempDir()
	questlog(t, other, "keys", "alert-secret")
	if _, said, err := try(dir, nil, "restore", "whole", "--data", "new", "--later", filepath.Join(other, "questlog-data")); err == nil || !strings.Contains(said, "another deployment") {
		t.Errorf("taking the keys of another folder said %q", said)
	}
	questlog(t, dir, "restore", "whole", "--data", "new", "--later", "questlog-data")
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

func TestARestoreBringsBackNoKeyOrPlayerThatHasGoneSince(t *testing.T) {
	t.Parallel()
	const ann = "Zq7Kx2Wv9Jm"
	dir := project(t, playtest)
	lines := said(ann, 1, "hello") + said("bo", 1, "hello") + `{"id":1,"type":"x","time":"never","player":"` + ann + `"}` + "\n" + `{"id":1,"type":"x","time":"never","player":"bo"}`
	must(t, os.WriteFile(filepath.Join(dir, "some.jsonl"), []byte(lines), 0o600))
	up := spawn(t, dir, nil, "questlog", "up", "--listen", "127.0.0.1:0")
	up.await("serving")
	_, _, _ = try(dir, nil, "import", "some.jsonl") // which refuses two
	keys := map[string]string{}
	add := func(name string) { keys[name] = questlog(t, dir, "keys", "add", name, "--role", "viewer") }
	add("kept")
	add("leaver")
	secret := questlog(t, dir, "keys", "alert-secret")
	questlog(t, dir, "backup", "monday")
	questlog(t, dir, "forget", ann)
	questlog(t, dir, "keys", "remove", "leaver")
	add("joiner")
	questlog(t, dir, "backup", "tuesday")

	check := func(dir, want string, resume ...string) {
		t.Helper()
		restored := spawn(t, dir, nil, "questlog", "up", "--listen", "127.0.0.1:0")
		defer restored.stop()
		url := restored.await(`"url": "([^"]+)"`)
		working := func() (names string) {
			for _, name := range []string{"joiner", "kept", "leaver", "nobody"} {
				if status, _ := keyed(t, keys[name], "GET", url+"/v1/config", ""); status == http.StatusOK {
					names += name + " "
				}
			}
			return strings.TrimSpace(names)
		}
		if got := working(); got != want {
			t.Errorf("the keys of %q work, want %q", got, want)
		}
		for _, name := range resume {
			questlog(t, dir, "keys", "resume", name)
			embeddedtest.WaitFor(t, "the key to work", func() bool { return working() == name })
		}
		if left := questlog(t, dir, "sql", "SELECT player FROM events UNION ALL SELECT player FROM rejects"); left != "bo\nbo" {
			t.Errorf("the restored folder has the events and rejects of %q", left)
		}
		if paths := filesHolding(t, dir, ann); len(paths) > 0 || questlog(t, dir, "keys", "alert-secret") == secret {
			t.Errorf("the secret is the same, or the forgotten player is in %v", paths)
		}
	}
	elsewhere := t.TempDir()
	questlog(t, elsewhere, "restore", filepath.Join(dir, "monday"))
	check(elsewhere, "joiner kept")

	// With the folder lost, only the later backup knows, and not up to the present.
	up.kill()
	must(t, os.Rename(filepath.Join(dir, "questlog-data"), filepath.Join(t.TempDir(), "lost")))
	if said := questlog(t, dir, "restore", "monday"); !strings.Contains(said, `came from: "joiner", "kept".`) {
		t.Errorf("restore said %q", said)
	}
	check(dir, "", "kept")
}
