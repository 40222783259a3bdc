package embedded

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"go.uber.org/zap"
)

// restoringFile is in a folder until all of a backup is, so that half of one is never served.
const restoringFile = "restoring"

// Restore fills a data folder, which must hold no data, from a backup.
func Restore(ctx context.Context, dir string, from io.Reader, logger *zap.Logger) (Manifest, error) {
	notABackup := errors.New("this is not a file that `questlog backup` wrote: an export is read by `questlog import`")
	zipped, err := gzip.NewReader(from)
	if err != nil {
		return Manifest{}, notABackup
	}
	archive := tar.NewReader(zipped)
	var manifest Manifest
	if header, err := archive.Next(); err != nil || header.Name != manifestName || json.NewDecoder(io.LimitReader(archive, 1<<20)).Decode(&manifest) != nil {
		return manifest, notABackup
	}
	if manifest.Version > backupVersion || manifest.Format > formatVersion {
		return manifest, errors.New("the backup was written by a newer Questlog: upgrade this one")
	}

	f, err := Open(ctx, dir, Options{idle: true}, logger)
	if err != nil {
		return manifest, err
	}
	defer f.Close()
	if !f.Held || (len(f.glob("clickhouse"))+len(f.glob("kafka")) > 0 && len(f.glob(restoringFile)) == 0) {
		return manifest, fmt.Errorf("%s already holds data, which is left as it is: move it aside, or name a new folder with --data", f.dir)
	}
	marker := filepath.Join(f.dir, restoringFile)
	if err := errors.Join(replaceFile(marker, nil, f.dir), f.empty()); err != nil {
		return manifest, err
	}
	if err = f.extract(ctx, archive); err == nil {
		_, err = io.Copy(io.Discard, zipped) // the checksum is at the end
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, tar.ErrHeader) || errors.As(err, new(flate.CorruptInputError)) {
		err = fmt.Errorf("the backup is cut short or damaged: %w", err)
	}
	if err != nil {
		if left := f.empty(); left != nil {
			return manifest, errors.Join(err, left)
		}
	}
	syncDisks()
	return manifest, errors.Join(err, os.Remove(marker))
}

// empty removes all that a restore writes, and the learner's copy of some other state.
func (f *Folder) empty() (err error) {
	for _, name := range append([]string{StateDir}, backedUp...) {
		err = errors.Join(err, os.RemoveAll(filepath.Join(f.dir, name)))
	}
	return err
}

func (f *Folder) extract(ctx context.Context, archive *tar.Reader) error {
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for ctx.Err() == nil {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		name := filepath.Clean(header.Name)
		switch top, _, _ := strings.Cut(name, "/"); {
		case !slices.Contains(backedUp, top):
			err = fmt.Errorf("the backup holds %q, which is no part of a data folder", header.Name)
		case header.Typeflag == tar.TypeDir:
			err = root.MkdirAll(name, 0o700)
		case header.Typeflag == tar.TypeSymlink && !filepath.IsAbs(header.Linkname) && filepath.IsLocal(filepath.Join(filepath.Dir(name), header.Linkname)):
			err = root.Symlink(header.Linkname, name)
		case header.Typeflag == tar.TypeReg:
			err = extractFile(root, name, archive)
		default:
			err = fmt.Errorf("the backup holds %q, which is neither a file nor a link within the folder", header.Name)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func extractFile(root *os.Root, name string, content io.Reader) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
