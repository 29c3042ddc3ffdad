package supervisor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/watch"
	"github.com/rita-host/rita-host/host/plugin"
)

const maxModuleSize = 256 << 20

// module is a loaded plugin. The loader and the binding each hold it, and the
// last to let go closes it.
type module struct {
	*plugin.Plugin
	recipe
	holders int
}

// recipe is all that goes into loading a module.
type recipe struct {
	path    string
	wasm    []byte
	sandbox config.Sandbox
}

func (r recipe) equal(other recipe) bool {
	return r.path == other.path && r.sandbox == other.sandbox && bytes.Equal(r.wasm, other.wasm)
}

func (m *module) retain() *module {
	m.holders++
	return m
}

func (m *module) release() {
	if m.holders--; m.holders == 0 {
		_ = m.Close() // Only frees memory.
	}
}

// loader keeps the newest module that could be loaded from a reactor's file.
type loader struct {
	log      *slog.Logger
	cacheDir string

	file     watch.File
	newest   *module
	failures []failure // what the last refresh could not load, so as not to try again
}

type failure struct {
	recipe
	err error
}

// refresh loads the reactor's module if it or its settings have changed. When
// the file is of no use it says why, and keeps the module that it has, under
// the new settings.
func (l *loader) refresh(ctx context.Context, r config.Reactor, retry bool) error {
	known := l.failures
	l.failures = nil
	if retry || l.file.Path != r.Module {
		l.file, known = watch.File{Path: r.Module, MaxSize: maxModuleSize}, nil
	}
	wasm, err := l.file.Read()
	if errors.Is(err, fs.ErrNotExist) {
		err = missingModule(r)
	}
	if err == nil {
		err = l.adopt(ctx, recipe{r.Module, wasm, r.Sandbox}, known)
	}
	if err != nil && l.newest != nil && !l.newest.equal(recipe{r.Module, wasm, l.newest.sandbox}) {
		return errors.Join(err, l.adopt(ctx, recipe{l.newest.path, l.newest.wasm, r.Sandbox}, known))
	}
	return err
}

func (l *loader) adopt(ctx context.Context, wanted recipe, known []failure) error {
	if l.newest != nil && l.newest.equal(wanted) {
		l.newest.wasm = wanted.wasm // One copy, and a comparison that ends at once.
		return nil
	}
	for _, failed := range known {
		if failed.equal(wanted) {
			l.failures = append(l.failures, failure{wanted, failed.err})
			return failed.err
		}
	}
	loaded, err := load(ctx, wanted, l.cacheDir, l.log)
	if err != nil {
		l.failures = append(l.failures, failure{wanted, err})
		return err
	}
	if l.newest != nil {
		l.newest.release()
	}
	l.newest = (&module{Plugin: loaded, recipe: wanted}).retain()
	return nil
}

func (l *loader) loadedFrom(path string) bool { return l.newest != nil && l.newest.path == path }

func (l *loader) reset() {
	if l.newest != nil {
		l.newest.release()
	}
	l.file, l.newest, l.failures = watch.File{}, nil, nil
}

func load(ctx context.Context, r recipe, cacheDir string, log *slog.Logger) (*plugin.Plugin, error) {
	// A small or cached module loads before anyone wonders.
	notice := time.AfterFunc(250*time.Millisecond, func() {
		log.Info("compiling the module to native code", "module", r.path)
	})
	defer notice.Stop()
	loaded, err := plugin.Load(ctx, r.wasm, plugin.Config{
		Timeout:     r.sandbox.Timeout,
		Memory:      r.sandbox.Memory,
		Concurrency: r.sandbox.Concurrency,
		CacheDir:    cacheDir,
		Logger:      log,
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.path, err)
	}
	return loaded, nil
}

func missingModule(r config.Reactor) error {
	if r.Source != "" {
		return fmt.Errorf("%s: %w; mend the build of %s", r.Module, fs.ErrNotExist, r.Source)
	}
	return fmt.Errorf("%s: %w; copy the module there, or set module or source", r.Module, fs.ErrNotExist)
}
