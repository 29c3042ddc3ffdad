package supervisor

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/watch"
	"github.com/rita-host/rita-host/host/plugin"
	"github.com/rita-host/rita-host/internal/limit"
)

// Check builds and loads a reactor's module as a start would, and returns its
// problems. It leaves the module's file alone, as a host may be running it.
// With mayBeDeployed, a missing file is only a warning.
func Check(ctx context.Context, r config.Reactor, mayBeDeployed bool, cacheDir string, log *slog.Logger) config.Problems {
	var problems config.Problems
	var wasm []byte
	// A file is often checked on a machine that does not have its secrets.
	_, err := r.Grants.Resolve()
	if err != nil {
		problems = config.Problems{{Warning: true, Place: r.Place(), Message: err.Error()}}
	}
	if !r.Grants.IsValid() {
		r.Grants = r.Grants.OnlyConfig() // The file's problems have these errors already.
	}
	key := "module"
	if target := (toolchain.Target{Source: r.Source, Module: r.Module}); r.Source != "" && target.Stale(ctx) {
		log.Info("building the module from source", "reactor", r.Name(), "source", r.Source)
		key = "source"
		wasm, err = target.Compile(ctx, toolchain.Options{CacheDir: cacheDir, Log: log.With("reactor", r.Name())})
	} else if wasm, err = (&watch.File{Path: r.Module, MaxSize: limit.ModuleSize}).Read(); errors.Is(err, fs.ErrNotExist) {
		if err = missingModule(r); mayBeDeployed {
			return append(problems, config.Problem{Warning: true, Place: r.Place(), Key: key, Message: "it runs only if a module is deployed: " + err.Error()})
		}
	}
	if err == nil {
		err = CheckModule(ctx, r, r.Module, wasm, cacheDir, log)
	}
	if err != nil {
		problems = append(problems, config.Problem{Place: r.Place(), Key: key, Message: err.Error()})
	}
	return problems
}

// CheckModule loads the module of the file at path under a reactor's limits and
// grants, as a host would.
func CheckModule(ctx context.Context, r config.Reactor, path string, wasm []byte, cacheDir string, log *slog.Logger) error {
	grants, _ := r.Grants.Resolve() // A missing secret gets a placeholder.
	loaded, err := loadPlugin(ctx, path, wasm, r.Sandbox, r.IsBatched(), plugin.Config{Grants: grants, CacheDir: cacheDir, Logger: log.With("reactor", r.Name())})
	if refused, ok := errors.AsType[sandboxError](err); ok {
		return refused.error // The caller may look for ErrWrongHandler.
	}
	if err != nil {
		return err
	}
	return loaded.Close()
}
