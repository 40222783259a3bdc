package chdb

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"
)

func TestWithoutNpmTheErrorSaysWhatToInstall(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if _, err := Fetch(t.Context(), "linux/amd64", t.TempDir(), zap.NewNop()); err == nil || !strings.Contains(err.Error(), "install npm") {
		t.Error(err)
	}
}

func TestTarballWithAnotherChecksumIsNotUnpacked(t *testing.T) {
	tarball, library := filepath.Join(t.TempDir(), "lib.tgz"), filepath.Join(t.TempDir(), libraryName)
	if err := os.WriteFile(tarball, []byte("something else"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := unpack(tarball, distributions["linux/amd64"].integrity, library); err == nil || !strings.Contains(err.Error(), "checksum") || isFile(library) {
		t.Error(err)
	}
}
