package config

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAFileHasAWriterUntilItIsClosed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "questlog.yaml")
	w := watchWriters()
	defer w.close()
	w.seenWriting(path)
	file, err := os.Create(path)
	if err == nil {
		_, err = file.WriteString("director: cmab\n")
	}
	if err != nil {
		t.Fatal(err)
	}
	// The second is how a service knows of a file that it does not own.
	if !w.hasOne(path) || !w.seenWriting(path) {
		t.Errorf("while it is open: %v by a lease, %v by its events", w.hasOne(path), w.seenWriting(path))
	}
	if err := file.Close(); err != nil || w.hasOne(path) || w.seenWriting(path) {
		t.Errorf("once it is closed (%v): %v by a lease, %v by its events", err, w.hasOne(path), w.seenWriting(path))
	}
}
