package watch

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestReadSeesChangesThatKeepSizeAndTime(t *testing.T) {
	file := File{Path: filepath.Join(t.TempDir(), "file"), MaxSize: 3}
	write := func(path, content string, modTime time.Time) {
		t.Helper()
		if err := errors.Join(os.WriteFile(path, []byte(content), 0o600), os.Chtimes(path, modTime, modTime)); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(want string) {
		t.Helper()
		if got, err := file.Read(); err != nil || string(got) != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	longAgo := time.Unix(1e9, 0)
	write(file.Path, "one", longAgo)
	expect("one")

	write(file.Path+".new", "two", longAgo)
	if err := os.Rename(file.Path+".new", file.Path); err != nil {
		t.Fatal(err)
	}
	expect("two")

	write(file.Path, "six", longAgo)
	expect("two") // Nothing tells of this change, so the disk is not read.
	file.Forget()
	expect("six")

	write(file.Path, "four", longAgo)
	if _, err := file.Read(); err == nil || !strings.Contains(err.Error(), "limit of 3 B") {
		t.Errorf("a file over the limit gave %v", err)
	}
}

func TestReadDuringRenamesGivesOneWholeFile(t *testing.T) {
	dir := t.TempDir()
	file := File{Path: filepath.Join(dir, "file"), MaxSize: 100}
	contents := []string{"short", "a good deal longer"}
	for _, content := range contents {
		path := filepath.Join(dir, content)
		if err := errors.Join(os.WriteFile(path, []byte(content), 0o600), os.Chtimes(path, time.Time{}, time.Unix(1e9, 0))); err != nil {
			t.Fatal(err)
		}
	}
	swap := func(n int) error {
		draft := filepath.Join(dir, "draft")
		return errors.Join(os.Link(filepath.Join(dir, contents[n%2]), draft), os.Rename(draft, file.Path))
	}
	swapped := make(chan error, 1)
	err := swap(0)
	go func(err error) {
		for n := 1; n < 10_000 && err == nil; n++ {
			err = swap(n)
		}
		swapped <- err
	}(err)
	for len(swapped) == 0 && !t.Failed() {
		file.Forget()
		if got, err := file.Read(); err != nil || !slices.Contains(contents, string(got)) {
			t.Errorf("got %q, %v", got, err)
		}
	}
	if err := <-swapped; err != nil {
		t.Fatal(err)
	}
}
