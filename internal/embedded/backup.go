package embedded

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"go.uber.org/zap"

	"github.com/questlog/questlog/pipeline"
)

// A backup is a tar.gz of a manifest and then the folder's own files, as they were at one instant.
// That is what a power cut leaves, which both servers are built to start from.
const (
	backupVersion = 1
	manifestName  = "backup.json"
	backupPath    = "/questlog/backup"
	backupType    = "application/gzip"
)

// backedUp is all that cannot be made again. Ports, passwords and the log's secret are left out, and so is the learner's copy of its state.
var backedUp = []string{"kafka", "clickhouse", keyedFile, damagedDir}

// Manifest describes a backup.
type Manifest struct {
	Version int `json:"version"`
	// Format is that of the data folder.
	Format int       `json:"format"`
	Taken  time.Time `json:"taken"`
	// Folder is where the data folder was, and ID is what its idFile holds.
	Folder string `json:"folder"`
	ID     string `json:"id"`
}

// Backup writes a backup of a data folder, which may be in use.
func Backup(ctx context.Context, dir string, to io.Writer, logger *zap.Logger) error {
	if _, err := os.Stat(filepath.Join(dir, "clickhouse")); err != nil {
		return fmt.Errorf("%s is not a data folder: name one with --data", dir)
	}
	f, err := Open(ctx, dir, Options{idle: true}, logger)
	if err != nil {
		return err
	}
	defer f.Close()
	if !f.Held {
		return f.fetchBackup(ctx, to)
	}
	if err := f.readEndpoints(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The engine of a holder that was killed may still be ending.
	if _, err := f.lock("clickhouse/engine.lock").TryLockContext(ctx, lockPoll); err != nil {
		return err
	}
	frozen, err := f.freeze()
	if err != nil {
		return err
	}
	defer frozen.remove()
	return frozen.write(ctx, to)
}

// fetchBackup has the folder's holder take the backup.
func (f *Folder) fetchBackup(ctx context.Context, to io.Writer) error {
	address, err := url.Parse(f.ClickHouse)
	if err != nil {
		return fmt.Errorf("%s is damaged: stop questlog and delete that file", f.endpointsPath())
	}
	address.Path = backupPath
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.Header.Get("Content-Type") != backupType {
		cause, _ := io.ReadAll(response.Body) // it has failed either way
		return fmt.Errorf("the process that serves %s took no backup: %s", f.dir, strings.TrimSpace(string(cause)))
	}
	_, err = io.Copy(to, response.Body)
	return err
}

// serveBackup holds both servers still while their files are linked. Requests wait meanwhile.
func (f *Folder) serveBackup(w http.ResponseWriter, r *http.Request) {
	var frozen *frozenFiles
	engine, err := f.database.engine(r.Context())
	if err == nil {
		// The broker stops first, so that ClickHouse has nothing that the log lacks, and all that a consumer has committed.
		err = f.broker.restart(func() error {
			return engine.Paused(func() (err error) {
				frozen, err = f.freeze()
				return err
			})
		})
	}
	if frozen != nil {
		defer frozen.remove()
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", backupType)
	if err := frozen.write(r.Context(), w); err != nil {
		f.logger.Warn("a backup broke off", zap.Error(err))
		panic(http.ErrAbortHandler) // so that the client does not take it for whole
	}
}

// frozenDir holds the links of backups in progress. They would keep what is erased, so each holder removes it at start.
const frozenDir = "backing-up"

// frozenFiles is a folder's files at one instant. The content of entry i is the start of the file named i in dir.
type frozenFiles struct {
	dir      string
	manifest Manifest
	entries  []*tar.Header
}

// freeze takes time by the number of files, and not by their size. Nothing may write meanwhile.
func (f *Folder) freeze() (*frozenFiles, error) {
	if err := os.MkdirAll(filepath.Join(f.dir, frozenDir), 0o700); err != nil {
		return nil, err
	}
	id, err := f.ensureID()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(filepath.Join(f.dir, frozenDir), "")
	if err != nil {
		return nil, err
	}
	frozen := &frozenFiles{dir: dir, manifest: Manifest{Version: backupVersion, Format: formatVersion, Taken: time.Now().UTC(), Folder: f.dir, ID: id}}
	for _, top := range backedUp {
		if len(f.glob(top)) == 0 {
			continue
		}
		err := fs.WalkDir(os.DirFS(f.dir), top, func(name string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if name == "kafka/sasl.json" { // kfake keeps the broker's password there
				return nil
			}
			if _, notices := noticesPrefix(name); notices && path.Base(name) == "snapshot.json" { // it has the segments' sizes, which change
				return nil
			}
			return frozen.add(f.dir, name, entry)
		})
		if err != nil {
			frozen.remove()
			return nil, err
		}
	}
	return frozen, nil
}

func (z *frozenFiles) add(root, name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	source, target := filepath.Join(root, name), ""
	_, notices := noticesPrefix(name)
	kept := z.file(len(z.entries))
	switch {
	case info.IsDir():
	case info.Mode()&fs.ModeSymlink != 0:
		target, err = os.Readlink(source)
	case notices && path.Ext(name) == ".dat":
		if err = copyWithoutSecret(source, kept); err == nil {
			info, err = os.Stat(kept)
		}
	case strings.HasPrefix(name, "kafka/") && path.Ext(name) != ".dat" && path.Ext(name) != ".idx":
		err = copyFile(source, kept) // the broker's small files, which it may rewrite in place
	default: // a segment only grows, and a part never changes
		err = os.Link(source, kept)
	}
	if err != nil {
		return err
	}
	header, err := tar.FileInfoHeader(info, target)
	if err == nil {
		header.Name, z.entries = name, append(z.entries, header)
	}
	return err
}

func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o600)
}

// copyWithoutSecret copies a segment of notices. With the secret, whoever had the backup would be an admin of the folder that it came from.
func copyWithoutSecret(from, to string) error {
	segment, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	r := removal{values: map[int64][]byte{}}
	whole := readSegment(segment, func(offset int64, value []byte) {
		if safe := pipeline.WithoutSecret(value); safe != nil {
			r.values[offset] = safe
		}
	})
	if segment, _, err = r.from(segment[:whole]); err != nil {
		return fmt.Errorf("read %s: %w", from, err)
	}
	return os.WriteFile(to, segment, 0o600)
}

func (z *frozenFiles) file(i int) string { return filepath.Join(z.dir, fmt.Sprint(i)) }

func (z *frozenFiles) remove() { _ = os.RemoveAll(z.dir) } // or else the next holder does

func (z *frozenFiles) write(ctx context.Context, to io.Writer) error {
	zipped, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // the level is valid
	archive := tar.NewWriter(zipped)
	manifest, _ := json.Marshal(z.manifest) // it cannot fail
	if err := archive.WriteHeader(&tar.Header{Name: manifestName, Mode: 0o600, Size: int64(len(manifest)), ModTime: z.manifest.Taken}); err != nil {
		return err
	}
	if _, err := archive.Write(manifest); err != nil {
		return err
	}
	for i, header := range z.entries {
		if err := errors.Join(ctx.Err(), archive.WriteHeader(header)); err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		file, err := os.Open(z.file(i))
		if err != nil {
			return err
		}
		_, err = io.CopyN(archive, file, header.Size)
		if err := errors.Join(err, file.Close()); err != nil {
			return fmt.Errorf("back up %s: %w", header.Name, err)
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}
