package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/scaffold"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/supervisor"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
	"github.com/rita-host/rita-host/internal/limit"
)

// buildFlags holds the argument and the flags of build. All but dir may be empty.
type buildFlags struct {
	dir, lang, config, reactor, output string
}

func (a *app) buildCommand() *cobra.Command {
	flags := buildFlags{dir: "."}
	cmd := &cobra.Command{
		Use:   "build [DIR]",
		Short: "Build a handler, check its module and put it in place",
		Long: `Build compiles the handler in DIR (default .) and loads the module as the host
would. Only then does it replace the reactor's module, in one step, so a running
host swaps to it. A failed build leaves the old module.

The reactor is the one whose source is DIR, or that is named after DIR, or else
the only one of a host.toml in DIR. If there is none, the module goes into the
plugins directory under DIR's name.`,
		Example: "  rita-host build .\n  rita-host build receipts -c /etc/rita-host/host.toml\n  rita-host build receipts -o receipts.wasm",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return withUsageHint(cmd, fmt.Errorf("build takes one directory, not %d", len(args)))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				flags.dir = filepath.Clean(args[0])
			}
			return a.build(a.untilSignal(cmd.Context()), cmd.OutOrStdout(), flags)
		},
	}
	cmd.Flags().StringVarP(&flags.config, "config", "c", "", "the host.toml (default: the one in DIR, or else in the current directory)")
	cmd.Flags().StringVar(&flags.reactor, "reactor", "", "the reactor to build for (default: found from DIR)")
	cmd.Flags().StringVarP(&flags.output, "output", "o", "", "write the module to this file, and leave the reactor's alone")
	cmd.Flags().StringVar(&flags.lang, "lang", "", toolchain.Names(toolchain.All())+" (default: found from the files in DIR)")
	return cmd
}

func (a *app) build(ctx context.Context, out io.Writer, flags buildFlags) error {
	language, err := flags.language()
	if err != nil {
		return err
	}
	r, note, err := flags.destination()
	if err != nil {
		return err
	}
	if info, err := os.Stat(r.Module); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name the module's file, such as %s.wasm", r.Module, r.Name())
	}
	// The module gets this time, so that a source file saved during the build is newer.
	start := time.Now()
	cacheDir := a.cacheDir()
	wasm, err := language.Build(ctx, flags.dir, toolchain.Options{CacheDir: cacheDir, Log: a.log})
	if err != nil {
		return err
	}
	if len(wasm) > limit.ModuleSize {
		err = fmt.Errorf("%s: it has %s, and a host takes %s; embed less data in it", r.Module,
			humanize.IBytes(uint64(len(wasm))), humanize.IBytes(limit.ModuleSize))
	} else {
		err = supervisor.CheckModule(ctx, r, r.Module, wasm, cacheDir, a.log)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// A host refuses a misfit safely, and host.toml may be the next thing to change.
	if errors.Is(err, supervisor.ErrWrongHandler) {
		a.log.Warn("a host will not run this module with these settings", "error", err)
	} else if err != nil {
		return fmt.Errorf("the new module would not load, and was not written: %w", err)
	}
	if err := toolchain.Install(r.Module, wasm, start); err != nil {
		return fmt.Errorf("cannot write %s: %w", r.Module, err)
	}
	_, err = fmt.Fprintf(out, "built %s (%s, %s)%s\n", text.Escape(r.Module), language.Name, humanize.IBytes(uint64(len(wasm))), text.Escape(note))
	return err
}

func (f buildFlags) language() (*toolchain.Language, error) {
	if f.lang == "" {
		return toolchain.Detect(f.dir)
	}
	language, err := toolchain.Lookup(f.lang)
	if err != nil {
		return nil, fmt.Errorf("--lang: %w", err)
	}
	return language, nil
}

// destination returns the reactor whose settings the module is checked with, and whose
// Module is the output path. note is set if no reactor will run that file.
func (f buildFlags) destination() (r config.Reactor, note string, err error) {
	file, path := &config.File{}, f.configPath()
	if path != "" {
		if file, err = config.Load(path); err != nil {
			return r, "", err
		}
	} else if f.output == "" || f.reactor != "" {
		return r, "", errors.New("there is no host.toml beside the handler or in the current directory; name one with -c, or the module's file with -o alone")
	}

	found := f.find(file.Reactors)
	switch besideHandler := config.SameFile(filepath.Dir(path), f.dir); {
	case len(found) > 0:
		r = found[0]
	case f.reactor != "":
		return r, "", fmt.Errorf("%s declares no reactor %q; add a [[reactor]] of that name, or leave out --reactor", path, f.reactor)
	case besideHandler && len(file.Reactors) == 1:
		r = file.Reactors[0]
	case besideHandler && len(file.Reactors) > 1 && f.output == "":
		return r, "", fmt.Errorf("no reactor of %s is named after the handler's directory; choose one, as in --reactor %s", path, file.Reactors[0].Name())
	default:
		r = file.AutoloadAs(scaffold.Name(f.dir))
		if !file.Plugins.Autoload {
			note = fmt.Sprintf("; to run it, add a [[reactor]] with name = %q to %s", r.Name(), path)
		}
	}
	if f.output != "" {
		r.Module, note = f.output, ""
	}
	return r, note, nil
}

// configPath returns "" if there is no host.toml.
func (f buildFlags) configPath() string {
	if f.config != "" {
		return f.config
	}
	for _, path := range []string{filepath.Join(f.dir, defaultConfig), defaultConfig} {
		if _, err := os.Lstat(path); err == nil {
			return path
		}
	}
	return ""
}

func (f buildFlags) find(reactors []config.Reactor) []config.Reactor {
	if f.reactor != "" {
		return firstMatches(reactors, named(f.reactor))
	}
	abs, _ := filepath.Abs(f.dir) // On an error, the other rules still apply.
	hasSource := func(r config.Reactor) bool { return config.SameFile(r.Source, f.dir) }
	return firstMatches(reactors, hasSource, named(filepath.Base(abs)), named(scaffold.Name(f.dir)))
}
