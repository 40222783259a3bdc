package e2e

import (
	"math/rand/v2"
	"os/exec"
	"testing"
	"time"
)

// The first release's folder has no facts. Each start is killed later than the one before, until one has built them.
func TestUpgradeCanBeKilledAtAnyPoint(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if out, err := exec.Command("tar", "-xzf", "testdata/format-1.tar.gz", "-C", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	const totals = `SELECT (SELECT count() FROM events), (SELECT count() FROM assignments), (SELECT countIf(fate = 'active') FROM quest_offers),
		(SELECT count() FROM models), (SELECT count() > 0 FROM experiment_results)`
	rng := rand.New(rand.NewPCG(1, 2))
	for wait, finished := 100*time.Millisecond, false; !finished; wait += time.Duration((0.2 + 0.4*rng.Float64()) * float64(wait)) {
		opening := command(dir, nil, "questlog", "sql", totals)
		if err := opening.Start(); err != nil {
			t.Fatal(err)
		}
		kill := time.AfterFunc(wait, func() { _ = opening.Process.Kill() })
		_ = opening.Wait() // the query below says whether the folder is sound
		finished = kill.Stop()
	}
	if got := questlog(t, dir, "sql", totals); got != "66\t2\t2\t1\t1" {
		t.Errorf("the folder holds %q", got)
	}
}
