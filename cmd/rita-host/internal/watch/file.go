package watch

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/dustin/go-humanize"
)

// coarsestClock is the worst resolution of modification times, that of FAT. A
// file that was read this soon after a write may change again unmarked.
const coarsestClock = 2 * time.Second

// File remembers a file's last reading, to tell when another is due. It
// follows symlinks anew each time.
type File struct {
	Path string
	// MaxSize is the size in bytes of the largest file that is read.
	MaxSize int64

	seen    fs.FileInfo
	readAt  time.Time
	content []byte
}

// Read gives the file's content, which the caller must not change. It goes to
// the disk only if the file may have changed, and gives a writer up to a
// second to finish first.
func (f *File) Read() ([]byte, error) {
	info, err := os.Stat(f.Path)
	if err == nil && f.unchanged(info) {
		return f.content, nil
	}
	for waits := 0; err == nil && waits < 10 && time.Since(info.ModTime()).Abs() < quietTime; waits++ {
		time.Sleep(quietTime)
		info, err = os.Stat(f.Path)
	}
	f.Forget()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", f.Path)
	}
	if info.Size() > f.MaxSize {
		return nil, fmt.Errorf("%s is larger than the limit of %s", f.Path, humanize.IBytes(uint64(f.MaxSize)))
	}
	readAt := time.Now()
	content, err := readUpTo(f.Path, info.Size())
	if err != nil {
		return nil, err
	}
	f.seen, f.readAt, f.content = info, readAt, content
	return content, nil
}

// Forget makes the next Read go to the disk.
func (f *File) Forget() { f.seen, f.content = nil, nil }

func (f *File) unchanged(info fs.FileInfo) bool {
	if f.seen == nil || !os.SameFile(f.seen, info) || f.seen.Size() != info.Size() || !f.seen.ModTime().Equal(info.ModTime()) {
		return false
	}
	return f.readAt.Sub(info.ModTime()).Abs() > coarsestClock
}

func readUpTo(path string, size int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content := make([]byte, size)
	if _, err := io.ReadFull(file, content); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	if now, err := file.Stat(); err != nil || now.Size() != size {
		return nil, errors.Join(err, fmt.Errorf("%s is still being written", path))
	}
	return content, nil
}
