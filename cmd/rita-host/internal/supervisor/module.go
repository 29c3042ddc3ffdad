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
	"github.com/rita-host/rita-host/internal/limit"
)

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

// loader keeps the newest module that could be loaded for a reactor.
type loader struct {
	log    *slog.Logger
	shared *Config

	file   watch.File
	newest *module
	// refused has, by path, the last thing that would not load.
	refused map[string]refusal
}

type refusal struct {
	recipe
	reason error
}

// forget has the file read anew, and what was refused tried again.
func (l *loader) forget() { l.file, l.refused = watch.File{}, nil }

// refresh is [loader.adopt] for the reactor's file.
func (l *loader) refresh(ctx context.Context, want *Wanted) error {
	if l.file.Path != want.Module {
		l.file, l.refused = watch.File{Path: want.Module, MaxSize: limit.ModuleSize}, nil
	}
	wasm, err := l.file.Read()
	if errors.Is(err, fs.ErrNotExist) {
		return missingModule(want.Reactor)
	}
	if err != nil {
		return err
	}
	return l.adopt(ctx, want, origin{path: want.Module, wasm: wasm})
}

// adopt loads a module if it or its settings have changed. When it is of no use
// adopt says why, and keeps the module that it has.
func (l *loader) adopt(ctx context.Context, want *Wanted, from origin) error {
	r := want.Reactor
	grants, err := r.Grants.Resolve()
	if err != nil {
		return err
	}
	// Keeping the slice that was read last makes the next comparison free.
	wanted := recipe{from, r.Sandbox, grants, placeOf(want)}
	switch last, wasRefused := l.refused[from.path]; {
	case l.newest != nil && l.newest.equal(wanted):
		l.newest.recipe = wanted
		delete(l.refused, from.path)
		return nil
	case wasRefused && last.equal(wanted):
		l.refused[from.path] = refusal{wanted, last.reason}
		return last.reason
	}
	// Trouble with the server passes, so it is no refusal to remember.
	connected, err := wanted.connected(ctx, want)
	if err != nil {
		return err
	}
	connected.grants.Emitter = l.shared.Tracer.Emitter(connected.grants.Emitter)
	loaded, err := load(ctx, connected, plugin.Config{CacheDir: l.shared.CacheDir, Logger: l.log, WrapHTTP: l.shared.observeHTTP(r.Name())})
	if err != nil {
		if l.refused == nil {
			l.refused = map[string]refusal{}
		}
		l.refused[from.path] = refusal{wanted, err}
		return err
	}
	delete(l.refused, from.path)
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
	return fmt.Errorf("%s: %w; make it with rita-host build, copy the module there, set module or source, or deploy one", r.Module, fs.ErrNotExist)
}
