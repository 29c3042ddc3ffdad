package diskcache

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, root, key string) *Entry {
	t.Helper()
	entry, err := Open(root, key)
	must(t, err)
	return entry
}

func write(t *testing.T, dir, name, content string) {
	t.Helper()
	must(t, errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)))
}

func wantChildren(t *testing.T, dir string, want ...string) {
	t.Helper()
	children, err := os.ReadDir(dir)
	must(t, err)
	var got []string
	for _, child := range children {
		got = append(got, child.Name())
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOpenKeepsOnlyCommittedFiles(t *testing.T) {
	root := t.TempDir()
	entry := open(t, root, "key")
	write(t, entry.Dir, "verified", "code")
	write(t, entry.Dir, "flipped", "code")
	must(t, entry.Commit())

	write(t, entry.Dir, "uncommitted", "code")
	write(t, entry.Dir, "writing.tmp", "co")
	if open(t, root, "key").Corrupt {
		t.Error("a file that was never committed counts as corrupt")
	}
	write(t, entry.Dir, "flipped", "cods")
	if !open(t, root, "key").Corrupt {
		t.Error("a changed file does not count as corrupt")
	}
	wantChildren(t, entry.Dir, "verified", "verified.sha256", "writing.tmp")
}

func TestEvictionTakesTheLeastRecentlyOpened(t *testing.T) {
	root := t.TempDir()
	write(t, filepath.Join(root, "foreign"), "file", strings.Repeat("x", 5000))
	for i, key := range []string{"a", "b", "c"} {
		entry := open(t, root, key)
		write(t, entry.Dir, "code", strings.Repeat("x", 1000))
		must(t, entry.Commit())
		must(t, os.Chtimes(entry.Dir, time.Time{}, time.Unix(int64(1_000_000_000+100*i), 0)))
	}
	open(t, root, "a")

	must(t, evict(root, 2500))
	wantChildren(t, root, "a.compiled", "c.compiled", "foreign")
	must(t, evict(root, 1))
	wantChildren(t, root, "a.compiled", "foreign")
}
