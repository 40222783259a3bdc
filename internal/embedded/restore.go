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

// restoringFile is in a folder until all of a backup is, and what has happened since has been applied. So neither half of one is served, nor what was revoked.
const restoringFile = "restoring"

// openBackup reads a backup as far as its manifest.
func openBackup(from io.Reader) (manifest Manifest, zipped *gzip.Reader, archive *tar.Reader, err error) {
	notABackup := errors.New("this is not a file that `questlog backup` wrote: an export is read by `questlog import`")
	if zipped, err = gzip.NewReader(from); err != nil {
		return manifest, nil, nil, notABackup
	}
	archive = tar.NewReader(zipped)
	if header, err := archive.Next(); err != nil || header.Name != manifestName || json.NewDecoder(io.LimitReader(archive, 1<<20)).Decode(&manifest) != nil {
		return manifest, nil, nil, notABackup
	}
	if manifest.Version > backupVersion || manifest.Format > formatVersion {
		return manifest, nil, nil, errors.New("the backup was written by a newer Questlog: upgrade this one")
	}
	return manifest, zipped, archive, nil
}

// Restore fills a data folder, which must hold no data, from a backup. Until FinishRestore it opens only with Options.Restoring.
func Restore(ctx context.Context, dir string, from io.Reader, logger *zap.Logger) (Manifest, error) {
	manifest, zipped, archive, err := openBackup(from)
	if err != nil {
		return manifest, err
	}
	f, err := Open(ctx, dir, Options{idle: true}, logger)
	if err != nil {
		return manifest, err
	}
	defer f.Close()
	if !f.Held || (len(f.glob("clickhouse"))+len(f.glob("kafka")) > 0 && len(f.glob(restoringFile)) == 0) {
		return manifest, fmt.Errorf("%s already holds data, which is left as it is: move it aside, or name a new folder with --data", f.dir)
	}
	if err := errors.Join(replaceFile(filepath.Join(f.dir, restoringFile), nil, f.dir), f.empty()); err != nil {
		return manifest, err
	}
	if err = f.extract(ctx, archive); err == nil {
		_, err = io.Copy(io.Discard, zipped) // the checksum is at the end
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, tar.ErrHeader) || errors.As(err, new(flate.CorruptInputError)) {
		err = fmt.Errorf("the backup is cut short or damaged: %w", err)
	}
	if err == nil && f.dir == manifest.Folder { // it takes that one's place, where a copy elsewhere may be only a trial
		err = replaceFile(filepath.Join(f.dir, idFile), []byte(manifest.ID), f.dir)
	}
	if err != nil {
		if left := f.empty(); left != nil {
			return manifest, errors.Join(err, left)
		}
		return manifest, errors.Join(err, FinishRestore(f.dir))
	}
	return manifest, nil
}

// FinishRestore lets a folder that Restore has filled be served.
func FinishRestore(dir string) error {
	syncDisks()
	return os.Remove(filepath.Join(dir, restoringFile))
}

// empty removes all that a restore writes, and the learner's copy of some other state.
func (f *Folder) empty() (err error) {
	for _, name := range append([]string{StateDir, idFile}, backedUp...) {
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
