package eventfile_test

import (
	"archive/zip"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/eventfile"
	"github.com/questlog/questlog/internal/dataio/mapping"
	"github.com/questlog/questlog/internal/dataio/source"
)

type names = map[string]string

func mapped(opts mapping.Options) eventfile.Options { return eventfile.Options{Options: opts} }

func spelled(spelling source.Spelling) eventfile.Options {
	return eventfile.Options{Spelling: spelling}
}

var plain eventfile.Options

// result is all that came of reading a file.
type result struct {
	t        *testing.T
	member   string
	events   []*events.Event
	refusals []string
	rejected []string
	notes    []string
	err      error
}

func (r *result) Offer(_ int, data []byte) (fault, err error) {
	e, fault := events.Decode(data, time.Time{})
	if fault == nil {
		r.events = append(r.events, e)
	}
	return fault, nil
}

func (r *result) Reject(line int, data []byte, fault error) error {
	r.refusals, r.rejected = append(r.refusals, fmt.Sprintf("%s:%d: %v", r.member, line, fault)), append(r.rejected, string(data))
	return nil
}

func (r *result) Note(notes ...string) { r.notes = append(r.notes, notes...) }

func tryFrom(t *testing.T, src io.Reader, opts eventfile.Options) *result {
	r := &result{t: t}
	file := source.Open(t.Context(), src, nil)
	defer file.Close()
	r.err = eventfile.NewReader(opts, r).ReadAll(file, func(name string) { r.member = name })
	return r
}

func try(t *testing.T, text string, opts eventfile.Options) *result {
	return tryFrom(t, strings.NewReader(text), opts)
}

func read(t *testing.T, text string, opts eventfile.Options) *result {
	t.Helper()
	r := try(t, text, opts)
	if r.err != nil {
		t.Fatal(r.err)
	}
	return r
}

// show writes each event as the named parts of it.
func (r *result) show(parts string) (lines []string) {
	for _, e := range r.events {
		lines = append(lines, strings.NewReplacer("id", e.ID, "type", string(e.Type), "player", e.Player, "session", e.Session, "extra", string(e.Extra),
			"date", e.Time.Format(time.DateOnly), "clock", e.Time.Format("15:04:05.999")).Replace(parts))
	}
	return lines
}

func (r *result) expect(parts string, want ...string) *result {
	r.t.Helper()
	if got := r.show(parts); !slices.Equal(got, want) {
		r.t.Errorf("%s, got:\n%s\nwant:\n%s\nrefusals: %q", parts, strings.Join(got, "\n"), strings.Join(want, "\n"), r.refusals)
	}
	return r
}

func (r *result) expectRefusals(starts ...string) *result {
	r.t.Helper()
	if !slices.EqualFunc(r.refusals, starts, strings.HasPrefix) {
		r.t.Errorf("refusals:\n%s\nwant:\n%s", strings.Join(r.refusals, "\n"), strings.Join(starts, "\n"))
	}
	return r
}

func (r *result) expectNote(want string) *result {
	r.t.Helper()
	if notes := strings.Join(r.notes, "\n"); !strings.Contains(notes, want) {
		r.t.Errorf("notes:\n%s\nwant: %s", notes, want)
	}
	return r
}

// expectError also expects that nothing was passed on.
func (r *result) expectError(want string) {
	r.t.Helper()
	if r.err == nil || !strings.Contains(r.err.Error(), want) || len(r.events)+len(r.rejected) > 0 {
		r.t.Errorf("got %d events, %d rejects and %v, want only %s", len(r.events), len(r.rejected), r.err, want)
	}
}

func (r *result) expectNowhere(secret string) *result {
	r.t.Helper()
	if all := strings.Join(slices.Concat(r.show("id player extra"), r.rejected, r.refusals), "\n"); strings.Contains(all, secret) {
		r.t.Errorf("%s is in:\n%s", secret, all)
	}
	return r
}

// archive zips files, given as names and contents in turn. It gzips those named .gz.
func archive(t *testing.T, files ...string) string {
	t.Helper()
	var out strings.Builder
	w := zip.NewWriter(&out)
	for i := 0; i < len(files); i += 2 {
		entry, err := w.Create(files[i])
		if err == nil && strings.HasSuffix(files[i], ".gz") {
			zipped := gzip.NewWriter(entry)
			_, err = io.WriteString(zipped, files[i+1])
			err = errors.Join(err, zipped.Close())
		} else if err == nil {
			_, err = io.WriteString(entry, files[i+1])
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// folder writes files, given as names and contents in turn, and opens the folder that has them.
func folder(t *testing.T, files ...string) *os.File {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(files[i+1]), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	opened, err := os.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = opened.Close() })
	return opened
}

const oneRow = "type,time,player\nx,2027-01-09,q\n"

func TestFilesInAZipArchiveAreRead(t *testing.T) {
	read(t, archive(t, "day/1.json.gz", `{"id":1,"type":"x","time":1800000000,"player":"p"}`+"\n{", "empty.json", "", "__MACOSX/._2.csv", "\x00\x05", ".old/2.csv", oneRow, "2.csv", oneRow), plain).
		expect("player", "p", "q").expectRefusals("day/1.json.gz:2: ")
}

func TestDocumentsBesideTheEventsArePassedOver(t *testing.T) {
	read(t, archive(t, "README", "Like this:\n"+`{"type":"x"}`, "notes.txt", "From the fair, in UTC.\n", "map.bin", "\x00\x01", "log.txt", oneRow), plain).
		expect("player", "q").expectRefusals().expectNote(`passed over: "README", "notes.txt", "map.bin"`)
	try(t, archive(t, "readme.md", "# Export", "log.txt", "kind,when,who\n"), plain).expectError(`log.txt: no column named "type"`)
}

func TestMemberThatCannotBeReadIsAnErrorAndStopsNoOther(t *testing.T) {
	r := try(t, archive(t, "a.csv", "kind,when,who\nx,2027-01-09,p\n", "b.csv", oneRow), plain).expect("player", "q")
	if r.err == nil || !strings.HasPrefix(r.err.Error(), "a.csv: no column named") {
		t.Errorf("got %v", r.err)
	}
}

func TestFolderIsReadAtEveryDepth(t *testing.T) {
	r := tryFrom(t, folder(t, "_SUCCESS", "", ".part.crc", "crc", "_temporary/0.csv", oneRow, "2027/01/a.csv", oneRow,
		"2027/02.zip", archive(t, "b.json", `{"id":1,"type":"x","time":1800000000,"player":"p"}`+"\n{")), plain)
	if r.expect("player", "q", "p").expectRefusals("2027/02.zip/b.json:2: "); r.err != nil || len(r.notes) > 0 {
		t.Errorf("got %v, and notes %q", r.err, r.notes)
	}
}

func TestEqualEventsAreCountedAcrossALargeFile(t *testing.T) {
	var text strings.Builder
	text.WriteString("type,time,player\n")
	for i := range 25_000 {
		fmt.Fprintf(&text, "x,2027-01-09 10:00:00,p%d\n", i%24_999)
	}
	ids := read(t, text.String(), plain).show("id")
	if last := len(ids) - 1; last != 24_999 || ids[last] != strings.TrimSuffix(ids[0], "1")+"2" || !strings.HasSuffix(ids[last-1], "-1") {
		t.Errorf("%d events, the first %s and the last %s", len(ids), ids[0], ids[last-1:])
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`{"p":"1","events":[{"type":"x","time":1800000000,"d":{"ip":1}}],"n":[1]}`)
	f.Add("type,time,p,d\nx,2027-01-09,1,\"{'ip': None, 'a': \"\"it's\"\"}\"\n")
	f.Fuzz(func(t *testing.T, text string) {
		r := try(t, text, mapped(mapping.Options{Map: names{"player": "p", "context.a": "d.a"}, Ignore: []string{"d.ip"}}))
		for _, e := range r.events {
			if e.Player == "" {
				t.Errorf("got %+v", e)
			}
		}
	})
}
