package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/questlog/questlog/internal/embedded"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
)

func endpointsOf(t *testing.T, dir string) (endpoints embedded.Endpoints) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, "questlog-data", "endpoints.json"))
	if err = errors.Join(err, json.Unmarshal(data, &endpoints)); err != nil {
		t.Fatal(err)
	}
	return endpoints
}

// said is an event in which a player says something.
func said(player string, id int, text string) string {
	return fmt.Sprintf(`{"id":"%d","type":"said","time":"2026-03-01T12:00:00Z","player":%q,"text":%q}`+"\n", id, player, text)
}

// importChat imports 600 events of 6 players, and then more lines.
func importChat(t *testing.T, dir, more string) {
	t.Helper()
	var lines strings.Builder
	for i := range 600 {
		lines.WriteString(said(fmt.Sprint("p", i%6), i, "hello"))
	}
	cmd := command(dir, nil, "questlog", "import", "-")
	cmd.Stdin = strings.NewReader(lines.String() + more)
	if out, err := cmd.CombinedOutput(); err != nil && !bytes.Contains(out, []byte("refused: see")) {
		t.Fatalf("%v: %s", err, out)
	}
}

// breakTable cuts the data of every part of a table short, as a failed write did in earlier releases.
func breakTable(t *testing.T, dir, table string) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(dir, "questlog-data", "clickhouse", "data", "questlog", table, "all_*", "*.bin"))
	if len(files) == 0 {
		t.Fatalf("%s has no parts", table)
	}
	for _, file := range files {
		if err := os.Truncate(file, 5); err != nil {
			t.Fatal(err)
		}
	}
}

func TestBrokenPartsAreRepairedFromTheLogOrElseReported(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	importChat(t, dir, "not an event\n")
	const counts = "SELECT (SELECT count() FROM events), (SELECT count() FROM rejects)"
	for _, table := range []string{"event_log", "reject_log", "arrival_log"} {
		breakTable(t, dir, table)
	}
	if stdout, stderr, err := try(dir, nil, "sql", counts); err != nil || stdout != "600\t1\n" || !strings.Contains(stderr, "repaired") {
		t.Fatalf("with the whole log: %q, %v: %s", stdout, err, stderr)
	}

	for _, table := range []string{"page_facts", "schema_versions", "view_versions"} {
		breakTable(t, dir, table)
	}
	if got := questlog(t, dir, "sql", "SELECT count() FROM player_days"); got != "6" {
		t.Errorf("the facts have %s players", got)
	}

	questlog(t, dir, "sql", "INSERT INTO story_files VALUES ('a', 'b', 'c')")
	breakTable(t, dir, "story_files")
	breakTable(t, dir, "event_log")
	if err := os.RemoveAll(filepath.Join(dir, "questlog-data", "kafka")); err != nil {
		t.Fatal(err)
	}
	stdout, stderr, err := try(dir, nil, "sql", counts)
	if err == nil || stdout != "0\t1\n" || !strings.Contains(stderr, "event_log lacks up to 600 rows") || !strings.Contains(stderr, "story_files lacks up to 1 rows") {
		t.Fatalf("with no log: %q, %v: %s", stdout, err, stderr)
	}
	up := spawn(t, dir, nil, "questlog", "up", "--listen", "127.0.0.1:0")
	url := up.await(`"url": "([^"]+)"`)
	response, err := http.Get(url + "/readyz")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if why, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusServiceUnavailable || !bytes.Contains(why, []byte("600 rows")) {
		t.Errorf("/readyz gave %d: %s", response.StatusCode, why)
	}
	if _, stderr, err := try(dir, nil, "forget", "p1"); err == nil || !strings.Contains(stderr, "damaged files cannot be rewritten") {
		t.Errorf("forget, with their events in the damaged files: %v: %s", err, stderr)
	}
	if err := os.RemoveAll(filepath.Join(dir, "questlog-data", "damaged")); err != nil {
		t.Fatal(err)
	}
	get[any](t, url+"/readyz")
}

func TestCorruptPartIsRepairedOnceItIsRead(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	importChat(t, dir, "")
	corrupt := func() {
		files, _ := filepath.Glob(filepath.Join(dir, "questlog-data", "clickhouse", "data", "questlog", "event_log", "all_*", "data.bin"))
		for _, file := range files {
			if data, _ := os.ReadFile(file); len(data) > 0 {
				data[len(data)/2] ^= 1
				_ = os.WriteFile(file, data, 0o600)
			}
		}
	}
	const readAll = "SELECT count() FROM event_log FINAL WHERE NOT ignore(*)"
	corrupt()
	if _, stderr, err := try(dir, nil, "sql", readAll); err == nil || !strings.Contains(stderr, "repaired") {
		t.Fatalf("%v: %s", err, stderr)
	}
	up := spawn(t, dir, nil, "questlog", "up", "--listen", "127.0.0.1:0")
	up.await("serving")
	questlog(t, dir, "sql", "OPTIMIZE TABLE event_log FINAL")
	corrupt()
	_, _, _ = try(dir, nil, "sql", readAll)
	up.await("repaired")
	if got := questlog(t, dir, "sql", readAll+" AND type = 'said'"); got != "600" {
		t.Errorf("%s events are left", got)
	}
}

// filesHolding searches a data folder for any of some texts, in the broker's compressed batches too.
func filesHolding(t *testing.T, dir string, texts ...string) (paths []string) {
	t.Helper()
	holds := func(data []byte) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(data, []byte(text)) })
	}
	_ = filepath.WalkDir(filepath.Join(dir, "questlog-data"), func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path) // a folder, or a file that has gone
		found := holds(data)
		for batch := new(kmsg.RecordBatch); filepath.Ext(path) == ".dat" && batch.ReadFrom(data) == nil; data = data[12+batch.Length:] {
			records, err := kfake.BatchRecords(*batch)
			if err != nil {
				t.Errorf("%s: %v", path, err)
			}
			for _, record := range records {
				found = found || holds(record.AppendTo(nil))
			}
		}
		if found {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func TestWhatAForgottenPlayerSentIsInNoFile(t *testing.T) {
	t.Parallel()
	dir := project(t, playtest)
	// Each has an id and a text that nothing else resembles, so that compression leaves them whole.
	secrets := map[string]string{"Zq7Kx2Wv9Jm": "Bh4Ty8Nc1Ld", "Gf5Rs3Pa6Ue": "Mo0Xi7Vk2Qz", "Wc9Dn1Hb4Yt": "Ej6Lu8Fr5Sg"}
	var lines string
	for player, text := range secrets {
		lines += said(player, 1, text) + fmt.Sprintf(`{"player":%q,"broken":%q`+"\n", player, text)
	}
	importChat(t, dir, lines)
	forget := func(player string, how func()) {
		t.Helper()
		if len(filesHolding(t, dir, secrets[player])) < 2 {
			t.Fatal("the search does not find what is there")
		}
		how()
		if left := append(filesHolding(t, dir, player), filesHolding(t, dir, secrets[player])...); len(left) > 0 {
			t.Errorf("%s is still in %v", player, left)
		}
	}
	forget("Zq7Kx2Wv9Jm", func() { questlog(t, dir, "forget", "Zq7Kx2Wv9Jm") })

	up := spawn(t, dir, nil, "questlog", "up", "--listen", "127.0.0.1:0")
	url, broker := up.await(`"url": "([^"]+)"`), endpointsOf(t, dir).Kafka
	for _, player := range []string{"Gf5Rs3Pa6Ue", "Wc9Dn1Hb4Yt"} {
		embeddedtest.WaitFor(t, "a board", func() bool {
			return attempt(t.Context(), "POST", url+"/v1/proposals", map[string]string{"player": player, "id": secrets[player]}, new(any)) == http.StatusOK
		})
		for partition := range 4 { // three of these are not theirs
			records := kafka.NewRecordReader(kafka.Record{Value: kafka.NewBytes([]byte(said(player, 2+partition, secrets[player])))})
			request := &kafka.ProduceRequest{Topic: "questlog-events", Partition: partition, RequiredAcks: kafka.RequireAll, Records: records}
			if _, err := (&kafka.Client{Addr: kafka.TCP(broker)}).Produce(t.Context(), request); err != nil {
				t.Fatal(err)
			}
		}
	}
	awaitNoLag(t, url)
	up.stop() // which writes snapshots that hold them
	up.start()
	url = up.await(`(?s)"url".*"url": "([^"]+)"`)
	forget("Gf5Rs3Pa6Ue", func() { questlog(t, dir, "forget", "Gf5Rs3Pa6Ue") })
	forget("Wc9Dn1Hb4Yt", func() {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodDelete, url+"/v1/players/Wc9Dn1Hb4Yt", nil)
		response, err := http.DefaultClient.Do(request)
		if err != nil || response.StatusCode != http.StatusOK {
			t.Fatal(response, err)
		}
		_ = response.Body.Close()
	})
	if strings.Contains(up.said(), "waiting for") {
		t.Errorf("the services noticed: %s", up.said())
	}
	// The log still has everyone else.
	up.kill()
	breakTable(t, dir, "event_log")
	if stdout, stderr, _ := try(dir, nil, "sql", "SELECT count() FROM events"); stdout != "600\n" {
		t.Errorf("%q events are left: %s", stdout, stderr)
	}
}

func TestWithKeysTheBrokerAsksForItsPassword(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	up := spawn(t, dir, []string{"QUESTLOG_GAME_KEY=a-key-of-some-length"}, "questlog", "up", "--listen", "127.0.0.1:0")
	up.await("serving")
	endpoints := endpointsOf(t, dir)
	wrong := endpoints
	wrong.KafkaPassword = "another"
	for login, allowed := range map[embedded.Endpoints]bool{endpoints: true, wrong: false, {Kafka: endpoints.Kafka}: false} {
		dialer := kafka.Dialer{SASLMechanism: login.KafkaConfig().SASL}
		if _, err := dialer.LookupPartitions(t.Context(), "tcp", login.Kafka, "questlog-events"); allowed != (err == nil) {
			t.Errorf("with the password %q: %v", login.KafkaPassword, err)
		}
	}
	if _, err := exec.LookPath("kcat"); err == nil {
		kcat := exec.Command("kcat", "-P", "-b", endpoints.Kafka, "-t", "questlog-events", "-X", "security.protocol=SASL_PLAINTEXT",
			"-X", "sasl.mechanism=PLAIN", "-X", "sasl.username="+endpoints.KafkaUser, "-X", "sasl.password="+endpoints.KafkaPassword)
		kcat.Stdin = strings.NewReader(oneEvent + "\n")
		if out, err := kcat.CombinedOutput(); err != nil || questlog(t, dir, "sql", "SELECT id FROM events") != "k1" {
			t.Errorf("kcat: %v: %s", err, out)
		}
	}

	// A command that holds the folder in between keeps the password, and hides the file again.
	up.stop()
	path := filepath.Join(dir, "questlog-data", "endpoints.json")
	if err := os.Chmod(path, 0o644); err != nil {
		t.Fatal(err)
	}
	if got := questlog(t, dir, "sql", "-- as pasted, x=1\nSELECT {a:String}", "--format", "CSV", "--param=a=b"); got != `"b"` {
		t.Errorf("a query that starts with a comment gave %q", got)
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 || endpointsOf(t, dir).KafkaPassword != endpoints.KafkaPassword {
		t.Errorf("endpoints.json has mode %v, and %+v", info.Mode(), endpointsOf(t, dir))
	}
}

func TestTheFirstKeyClosesARunningBrokerToThoseWithNoLogin(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	url := spawn(t, dir, nil, "questlog", "up", "--listen", "127.0.0.1:0").await(`"url": "([^"]+)"`)
	address := endpointsOf(t, dir).Kafka
	stranger, err := kafka.DialLeader(t.Context(), "tcp", address, "questlog-events", 0)
	must(t, err)
	defer stranger.Close()
	_, err = stranger.WriteMessages(kafka.Message{Value: []byte(oneEvent)})
	must(t, err)

	key := questlog(t, dir, "keys", "add", "phones", "--role", "game")
	if _, err := stranger.WriteMessages(kafka.Message{Value: []byte(said("late", 1, "hello"))}); err == nil {
		t.Error("a client that was connected can still write")
	}
	if _, err := new(kafka.Dialer).LookupPartitions(t.Context(), "tcp", address, "questlog-events"); err == nil || endpointsOf(t, dir).KafkaOpen {
		t.Errorf("a new client gets %v, and endpoints.json has %+v", err, endpointsOf(t, dir))
	}
	if status, answer := keyed(t, key, "POST", url+"/v1/events", said("ann", 1, "hello")); status != http.StatusOK {
		t.Errorf("the game gets %d %s", status, answer)
	}
	if got := questlog(t, dir, "sql", "SELECT count() FROM events"); got != "2" {
		t.Errorf("%s events are stored, want the stranger's first and the game's", got)
	}
}

func TestImportOutlastsARestartWithAQueryInTheGap(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	up := spawn(t, dir, nil, "questlog", "up", "--listen", "127.0.0.1:0", "--kafka-port", port(t), "--clickhouse-port", port(t))
	up.await("serving")
	importing := &process{t: t, name: "import"}
	var input io.WriteCloser
	importing.make = func() *exec.Cmd {
		cmd := command(dir, nil, "questlog", "import", "-")
		input, _ = cmd.StdinPipe()
		return cmd
	}
	importing.start()
	defer importing.cmd.Process.Kill() //nolint:errcheck // it should have ended
	// A pipe holds less than this, so the import has begun once it is written.
	for i := range 2000 {
		_, _ = io.WriteString(input, said("p1", i, "hello"))
	}
	up.stop()
	_ = input.Close()
	questlog(t, dir, "sql", "SELECT 1")
	up.start()
	importing.await("2,?000 events sent")
	if err := importing.cmd.Wait(); err != nil || questlog(t, dir, "sql", "SELECT count() FROM events") != "2000" {
		t.Errorf("%v: %s", err, importing.said())
	}
}

func TestInterruptedQueryStopsRunning(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	spawn(t, dir, nil, "questlog", "infra").await("QUESTLOG_PARTITIONS")
	running := func() bool {
		var answer struct{ Rows int }
		url := endpointsOf(t, dir).ClickHouse + "?query=SELECT+1+FROM+system.processes+WHERE+startsWith(query,'SELECT+sum(sleep')+FORMAT+JSON"
		embeddedtest.WaitFor(t, "an answer", func() bool { return attempt(t.Context(), "GET", url, nil, &answer) == http.StatusOK })
		return answer.Rows > 0
	}
	query := spawn(t, dir, nil, "questlog", "sql", "SELECT sum(sleepEachRow(0.1)) FROM numbers(3000) SETTINGS max_block_size = 1")
	embeddedtest.WaitFor(t, "the query to start", running)
	_ = query.cmd.Process.Signal(os.Interrupt)
	if _ = query.cmd.Wait(); query.cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("%v: %s", query.cmd.ProcessState, query.said())
	}
	embeddedtest.WaitFor(t, "the query to stop", func() bool { return !running() })
}

func TestACommandSaysSoWhenItsHolderDies(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	infra := spawn(t, dir, nil, "questlog", "infra")
	infra.await("QUESTLOG_PARTITIONS")
	guest := command(dir, nil, "questlog", "import", "-")
	input, _ := guest.StdinPipe()
	var complaint strings.Builder
	guest.Stderr = &complaint
	if err := guest.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(input, strings.Repeat(said("p", 1, "hello"), 2000)) // more than a pipe holds, so the import has begun
	infra.kill()
	_ = input.Close()
	if err := guest.Wait(); err == nil || !strings.Contains(complaint.String(), "has ended: run this command again") {
		t.Errorf("%v: %s", err, complaint.String())
	}
}
