package watch

import (
	"errors"
	"os"
	"path/filepath"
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
