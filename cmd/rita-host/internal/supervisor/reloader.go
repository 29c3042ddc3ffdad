package supervisor

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/logging"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/watch"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/budget"
)

var (
	errNATSChanged  = errors.New("[nats] is read only at start; restart the host, or undo that part of the edit")
	errAdminChanged = errors.New("[admin] is read only at start; restart the host, or undo that part of the edit")
)

// OpenStore opens a store, and creates it when it is missing.
type OpenStore func(context.Context, config.Store) (*host.Store, error)

// Reloader keeps a supervisor up to date with host.toml, the files that it names and the plugins directory.
type Reloader struct {
	Supervisor *Supervisor
	Open       OpenStore
	// Retry receives a value when the steps that have failed should be retried.
	Retry <-chan struct{}
	Log   *slog.Logger

	// file is the active configuration.
	file   *config.File
	stores map[config.Store]*host.Store

	autoloaded []config.Reactor
	skipped    config.Problems

	budget         config.Budget
	budgetWarnings config.Problems

	reloadErrors, scanErrors logging.Once

	status atomic.Pointer[ConfigStatus]
}

// ConfigStatus is the active configuration, as of the last attempt to reload it.
type ConfigStatus struct {
	Path   string
	Stores map[config.Store]*host.Store
	// Refused says why each edited file is not applied.
	Refused []string
}

// Status may be called from any goroutine after Start.
func (r *Reloader) Status() ConfigStatus { return *r.status.Load() }

func (r *Reloader) setStatus(reloadErr error) {
	status := &ConfigStatus{Path: r.file.Path, Stores: r.stores}
	if reloadErr != nil {
		status.Refused = []string{reloadErr.Error()}
	}
	for _, problem := range r.file.Refused {
		status.Refused = append(status.Refused, problem.String())
	}
	r.status.Store(status)
}

// Start opens the stores of a valid file and starts its reactors.
func (r *Reloader) Start(ctx context.Context, file *config.File) error {
	if err := r.activate(ctx, file); err != nil {
		return err
	}
	r.setStatus(nil)
	r.apply(false)
	return nil
}

// Run applies changes until ctx ends. At each signal from hangups it reads
// every file again, and retries whatever has failed.
func (r *Reloader) Run(ctx context.Context, hangups <-chan os.Signal) {
	watcher := watch.NewWatcher(ctx, r.Log)
	for {
		watcher.SetDirs(r.dirs())
		select {
		case <-ctx.Done():
			return
		case <-watcher.Wake():
			r.refresh(ctx, false)
		case <-r.Retry:
			r.apply(true)
		case <-hangups:
			r.reloadErrors.Reset()
			r.refresh(ctx, true)
		}
	}
}

func (r *Reloader) refresh(ctx context.Context, retry bool) {
	if err := r.reload(ctx, retry); ctx.Err() == nil {
		r.setStatus(err)
		if r.reloadErrors.IsNew(err) {
			r.Log.Error("configuration not reloaded; nothing changed", "error", err)
		}
	}
	r.apply(retry)
}

func (r *Reloader) reload(ctx context.Context, always bool) error {
	if !always && !r.file.Stale() {
		return nil
	}
	file, err := r.file.Reload()
	if err == nil {
		err = file.StartErr()
	}
	if err != nil {
		return err
	}
	if file.NATS != r.file.NATS {
		return errNATSChanged
	}
	if !file.Admin.Equal(r.file.Admin) {
		return errAdminChanged
	}
	// A store with no leader must not hold up other changes forever.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	reported := r.file.Refused
	if err := r.activate(ctx, file); err != nil {
		return err
	}
	refused := false
	for _, problem := range file.Refused {
		if always || !slices.Contains(reported, problem) {
			refused = true
			r.Log.Error("included file not reloaded; its reactors stay as they are, but the host cannot restart until it is fixed",
				"file", problem.File, "error", problem.String())
		}
	}
	if !refused {
		r.Log.Info("configuration reloaded", "file", file.Path)
	}
	return nil
}

// activate makes a file the active configuration, unless one of its stores cannot be opened.
func (r *Reloader) activate(ctx context.Context, file *config.File) (err error) {
	stores := map[config.Store]*host.Store{}
	for _, store := range file.Stores {
		if stores[store] = r.stores[store]; stores[store] != nil {
			continue
		}
		if stores[store], err = r.Open(ctx, store); err != nil {
			return err
		}
	}
	var warned config.Problems
	if r.file != nil {
		warned = r.file.Problems
	}
	r.warn(file.Problems, warned)
	r.file, r.stores = file, stores
	r.budget = file.Host.Budget()
	budget.SetLimit(r.budget.Size)
	return nil
}

func (r *Reloader) apply(retry bool) {
	found, skipped, err := r.file.Autoloaded()
	if err == nil {
		r.warn(skipped, r.skipped)
		r.autoloaded, r.skipped = found, skipped
	}
	if r.scanErrors.IsNew(err) {
		r.Log.Error("autoloaded reactors stay as they are", "error", err)
	}
	// Where a name is in both, the declared reactor comes last and wins.
	reactors := slices.Concat(r.autoloaded, r.file.Reactors)
	warnings := r.budget.Check(reactors)
	r.warn(warnings, r.budgetWarnings)
	r.budgetWarnings = warnings
	var wanted []reactorSpec
	for _, reactor := range reactors {
		if store := r.stores[reactor.Store]; store != nil {
			wanted = append(wanted, reactorSpec{Reactor: reactor, Events: store})
		}
	}
	r.Supervisor.apply(wanted, retry)
}

func (r *Reloader) warn(warnings, already config.Problems) {
	for _, warning := range warnings {
		if !slices.Contains(already, warning) {
			r.Log.Warn(warning.String())
		}
	}
}

// dirs returns the directories in which a change is likely to matter.
func (r *Reloader) dirs() []string {
	dirs := append(r.file.Dirs(), r.file.Plugins.Dir)
	for _, reactor := range r.file.Reactors {
		dirs = append(dirs, filepath.Dir(reactor.Module))
		if reactor.Source != "" {
			dirs = append(dirs, reactor.Source)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}
