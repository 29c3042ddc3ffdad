package supervisor

import (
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

// maxModuleSize is the sandbox's limit, applied before a file is read.
const maxModuleSize = 64 << 20

// module is a loaded plugin. The loader and the binding each hold it, and the
// last to let go closes it.
type module struct {
	*plugin.Plugin
	recipe
	holders int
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
	log    *slog.Logger
	shared *Config

	file   watch.File
	newest *module
	// refused is the last thing that would not load, and refusal the reason.
	refused recipe
	refusal error
}

// refresh loads the reactor's module if it or its settings have changed. When
// the file is of no use it says why, and keeps the module that it has.
func (l *loader) refresh(ctx context.Context, want *Wanted, retry bool) error {
	r := want.Reactor
	if retry || l.file.Path != r.Module {
		l.file, l.refusal = watch.File{Path: r.Module, MaxSize: maxModuleSize}, nil
	}
	wasm, err := l.file.Read()
	if errors.Is(err, fs.ErrNotExist) {
		return missingModule(r)
	}
	if err != nil {
		return err
	}
	grants, err := r.Grants.Resolve()
	if err != nil {
		return err
	}
	// Keeping the slice that was read last makes the next comparison free.
	wanted := recipe{r.Module, wasm, r.Sandbox, grants, placeOf(want)}
	switch {
	case l.newest != nil && l.newest.equal(wanted):
		l.newest.recipe, l.refused, l.refusal = wanted, recipe{}, nil
		return nil
	case l.refusal != nil && l.refused.equal(wanted):
		l.refused = wanted
		return l.refusal
	}
	// Trouble with the server passes, so it is no refusal to remember.
	connected, err := wanted.connected(ctx, want)
	if err != nil {
		return err
	}
	connected.grants.Emitter = l.shared.Tracer.Emitter(connected.grants.Emitter)
	loaded, err := load(ctx, connected, plugin.Config{CacheDir: l.shared.CacheDir, Logger: l.log, WrapHTTP: l.shared.observeHTTP(r.Name())})
	if err != nil {
		l.refused, l.refusal = wanted, err
		return err
	}
	l.refused, l.refusal = recipe{}, nil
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
	*l = loader{log: l.log, shared: l.shared}
}

// load takes from cfg what is no part of a recipe.
func load(ctx context.Context, r recipe, cfg plugin.Config) (*plugin.Plugin, error) {
	// A small or cached module loads before anyone wonders.
	notice := time.AfterFunc(250*time.Millisecond, func() {
		cfg.Logger.Info("compiling the module to native code", "module", r.path)
	})
	defer notice.Stop()
	cfg.Timeout, cfg.Memory, cfg.Concurrency, cfg.Grants = r.sandbox.Timeout, r.sandbox.Memory, r.sandbox.Concurrency, r.grants
	loaded, err := plugin.Load(ctx, r.wasm, cfg)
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
