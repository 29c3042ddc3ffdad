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
	if err == nil {
		err = f.admit(info) // before the opening, which would block on a pipe
	}
	if err == nil {
		err = f.load()
	}
	return f.content, err
}

func (f *File) admit(info fs.FileInfo) error {
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", f.Path)
	}
	if info.Size() > f.MaxSize {
		return fmt.Errorf("%s is larger than the limit of %s", f.Path, humanize.IBytes(uint64(f.MaxSize)))
	}
	return nil
}

// Forget makes the next Read go to the disk.
func (f *File) Forget() { f.seen, f.content = nil, nil }

func (f *File) unchanged(info fs.FileInfo) bool {
	if f.seen == nil || !os.SameFile(f.seen, info) || f.seen.Size() != info.Size() || !f.seen.ModTime().Equal(info.ModTime()) {
		return false
	}
	return f.readAt.Sub(info.ModTime()).Abs() > coarsestClock
}

// load takes the size from the open file, as a rename may have put another at
// the path since it was looked at.
func (f *File) load() error {
	readAt := time.Now()
	file, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		err = f.admit(info)
	}
	if err != nil {
		return err
	}
	content := make([]byte, info.Size())
	_, readErr := io.ReadFull(file, content)
	if now, err := file.Stat(); err != nil || now.Size() != info.Size() {
		return errors.Join(err, fmt.Errorf("%s is still being written", f.Path))
	}
	if readErr != nil {
		return fmt.Errorf("cannot read %s: %w", f.Path, readErr)
	}
	f.seen, f.readAt, f.content = info, readAt, content
	return nil
}
