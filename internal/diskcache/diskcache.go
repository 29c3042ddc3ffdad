// Package diskcache manages the directories in which wazero caches compiled code. wazero
// checksums only part of each file and never deletes one, so this package verifies whole
// files and bounds their total size.
//
// Processes may share a cache without a lock. The worst that a race does is
// cause another compilation.
package diskcache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	maxSize = 1 << 30

	entrySuffix   = ".compiled"
	sumSuffix     = ".sha256"
	partialSuffix = ".tmp" // of a file that wazero is still writing
)

// Entry is the directory of one module.
type Entry struct {
	// Dir exists, and holds no file that fails its checksum.
	Dir string
	// Corrupt reports whether Open deleted a file with a wrong checksum.
	Corrupt bool

	verified []string // the files whose checksum matched
}

// Open prepares the entry with the given key, which must be a valid file name.
func Open(root, key string) (*Entry, error) {
	e := &Entry{Dir: filepath.Join(root, key+entrySuffix)}
	if err := os.MkdirAll(e.Dir, 0o700); err != nil {
		return nil, err
	}
	// The time only orders evictions, and a read-only cache has none.
	_ = os.Chtimes(e.Dir, time.Time{}, time.Now())

	for _, file := range e.codeFiles() {
		want, sumErr := os.ReadFile(file + sumSuffix)
		if got, err := checksum(file); err == nil && bytes.Equal(got, want) {
			e.verified = append(e.verified, file)
			continue
		}
		e.Corrupt = e.Corrupt || sumErr == nil
		if err := errors.Join(os.RemoveAll(file), os.RemoveAll(file+sumSuffix)); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// HasCode reports whether Open found a whole file, which may be for another CPU or
// another version of wazero.
func (e *Entry) HasCode() bool { return len(e.verified) > 0 }

// Commit records the checksums of the files written since Open, and makes room
// for them by evicting the entries that were opened longest ago.
func (e *Entry) Commit() error {
	grew := false
	for _, file := range e.codeFiles() {
		if slices.Contains(e.verified, file) {
			continue
		}
		sum, err := checksum(file)
		if err == nil {
			err = os.WriteFile(file+sumSuffix, sum, 0o600)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		grew = true
	}
	if !grew {
		return nil
	}
	return evict(filepath.Dir(e.Dir), maxSize)
}

// Remove deletes the entry.
func (e *Entry) Remove() error { return os.RemoveAll(e.Dir) }

func (e *Entry) codeFiles() []string {
	return slices.DeleteFunc(filesUnder(e.Dir), func(file string) bool {
		return strings.HasSuffix(file, sumSuffix) || strings.HasSuffix(file, partialSuffix)
	})
}

// filesUnder returns the files below dir. It ignores errors, as another process may be
// evicting them.
func filesUnder(dir string) (files []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return nil
	})
	return files
}

func checksum(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return nil, err
	}
	return hex.AppendEncode(nil, hash.Sum(nil)), nil
}

// evict keeps the newest entry, and as many more as fit into limit bytes. It
// touches nothing in root that is not an entry.
func evict(root string, limit int64) error {
	children, err := os.ReadDir(root)
	if err != nil {
		return err
	}
	var entries []fs.FileInfo
	for _, child := range children {
		if info, err := child.Info(); err == nil && info.IsDir() && strings.HasSuffix(info.Name(), entrySuffix) {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })

	var total int64
	for i, entry := range entries {
		dir := filepath.Join(root, entry.Name())
		if total += sizeOf(dir); total > limit && i > 0 {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	return err
}

func sizeOf(dir string) (size int64) {
	for _, file := range filesUnder(dir) {
		if info, err := os.Stat(file); err == nil {
			size += info.Size()
		}
	}
	return size
}
