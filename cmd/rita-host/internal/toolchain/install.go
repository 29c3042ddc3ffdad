package toolchain

import (
	"errors"
	"os"
	"path/filepath"
	"time"
)

// Install replaces the file at path in one step, and dates it modTime.
func Install(path string, wasm []byte, modTime time.Time) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(wasm)
	err = errors.Join(err, draft.Chmod(0o644), draft.Sync(), draft.Close(), os.Chtimes(draft.Name(), modTime, modTime))
	if err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
