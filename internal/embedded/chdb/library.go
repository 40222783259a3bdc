package chdb

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"
	"go.uber.org/zap"
)

const (
	libraryName = "libchdb.so"
	// Version is the release of libchdb that is fetched and tested.
	Version = "26.7.3-stable.1"
)

// distribution is an npm package in which chDB's makers ship the library.
type distribution struct {
	name string
	// integrity pins the tarball. Where it is empty, npm's own check against the registry stands alone.
	integrity string
}

var distributions = map[string]distribution{
	"linux/amd64":  {"@chdb/lib-linux-x64-gnu", "sha512-XP97mMqnc5tZpKQywR8N7cLTsHNiTmHr30pC5mzo3jWmukjKn2IBa60c2B/gWUNcuFjOMjWoorQICCqBVj5wpw=="},
	"linux/arm64":  {name: "@chdb/lib-linux-arm64-gnu"},
	"darwin/arm64": {name: "@chdb/lib-darwin-arm64"},
	"darwin/amd64": {name: "@chdb/lib-darwin-x64"},
}

// Library returns the path of libchdb. It looks in CHDB_LIB_PATH, beside the
// executable, in the user's cache and in /usr/local/lib, and failing that
// fetches it into the cache with npm. Processes may call it at the same time.
func Library(ctx context.Context, logger *zap.Logger) (string, error) {
	if path := os.Getenv("CHDB_LIB_PATH"); path != "" {
		for _, candidate := range []string{path, filepath.Join(path, libraryName)} {
			if isFile(candidate) {
				return candidate, nil
			}
		}
		return "", fmt.Errorf("CHDB_LIB_PATH is %s, where there is no %s: correct it, or unset it to have the library fetched", path, libraryName)
	}
	var places []string
	if executable, err := os.Executable(); err == nil {
		places = append(places, filepath.Dir(executable))
	}
	cache, cacheErr := os.UserCacheDir()
	if cacheErr == nil {
		cache = filepath.Join(cache, "questlog", "chdb-"+Version)
		places = append(places, cache)
	}
	for _, dir := range append(places, "/usr/local/lib") {
		if path := filepath.Join(dir, libraryName); isFile(path) {
			return path, nil
		}
	}
	if cacheErr != nil {
		return "", fmt.Errorf("no folder to keep the embedded ClickHouse in (%w): set CHDB_LIB_PATH to a copy of %s", cacheErr, libraryName)
	}
	return Fetch(ctx, runtime.GOOS+"/"+runtime.GOARCH, cache, logger)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// Fetch puts the library of a platform, such as darwin/arm64, in a folder unless it is there, and returns its path.
func Fetch(ctx context.Context, platform, cache string, logger *zap.Logger) (string, error) {
	dist, ok := distributions[platform]
	if !ok {
		return "", fmt.Errorf("the embedded ClickHouse is not built for %s: set QUESTLOG_KAFKA and QUESTLOG_CLICKHOUSE to use servers", platform)
	}
	if _, err := exec.LookPath("npm"); err != nil {
		return "", fmt.Errorf("the embedded ClickHouse (%s) is missing: install npm so that it can be fetched, or set CHDB_LIB_PATH to a copy", libraryName)
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(cache, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	path := filepath.Join(cache, libraryName)
	if isFile(path) {
		return path, nil // another process fetched it while we waited
	}

	logger.Info("fetching the embedded ClickHouse, once (about 180 MB)", zap.String("to", cache))
	work := filepath.Join(cache, "download")
	if err := errors.Join(os.RemoveAll(work), os.Mkdir(work, 0o755)); err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	var complaint strings.Builder
	npm := exec.CommandContext(ctx, "npm", "pack", "--loglevel=error", "--ignore-scripts", dist.name+"@"+Version)
	npm.Dir, npm.Stderr = work, &complaint
	name, err := npm.Output()
	if err != nil {
		cause, _, _ := strings.Cut(complaint.String(), "\n")
		return "", fmt.Errorf("npm could not fetch %s (%w: %s): check the network, or set CHDB_LIB_PATH to a copy of %s", dist.name, err, cause, libraryName)
	}
	unpacked := filepath.Join(work, libraryName)
	if err := unpack(filepath.Join(work, strings.TrimSpace(string(name))), dist.integrity, unpacked); err != nil {
		return "", fmt.Errorf("unpack %s: %w", dist.name, err)
	}
	return path, os.Rename(unpacked, path)
}

// unpack checks the tarball and copies the library out of it.
func unpack(tarball, integrity, to string) error {
	file, err := os.Open(tarball)
	if err != nil {
		return err
	}
	defer file.Close()
	sum := sha512.New()
	if _, err := io.Copy(sum, file); err != nil {
		return err
	}
	if got := "sha512-" + base64.StdEncoding.EncodeToString(sum.Sum(nil)); integrity != "" && got != integrity {
		return fmt.Errorf("its checksum is %s, not the expected %s", got, integrity)
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if err != nil {
			return fmt.Errorf("look for %s: %w", libraryName, err)
		}
		if header.Name != "package/"+libraryName {
			continue
		}
		out, err := os.OpenFile(to, os.O_CREATE|os.O_WRONLY|os.O_EXCL, 0o755)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, archive)
		return errors.Join(err, out.Sync(), out.Close())
	}
}
