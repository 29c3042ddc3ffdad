package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const moduleSuffix = ".wasm"

// Plugins is the [plugins] table.
type Plugins struct {
	Dir      string
	Autoload bool
}

func readPlugins(t *table) Plugins {
	plugins := Plugins{Dir: filepath.Join(t.dir, "plugins")}
	t.path("dir", &plugins.Dir)
	t.boolean("autoload", &plugins.Autoload)
	t.refuseUnknownKeys()
	return plugins
}

// Autoloaded returns a reactor for each module that autoload would run now, and
// a warning for each file that it must skip.
func (f *File) Autoloaded() ([]Reactor, Problems, error) {
	if !f.Plugins.Autoload {
		return nil, nil, nil
	}
	entries, err := os.ReadDir(f.Plugins.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("cannot read the plugins directory: %w", err)
	}
	var reactors []Reactor
	var skipped Problems
	for _, entry := range entries {
		name, isModule := strings.CutSuffix(entry.Name(), moduleSuffix)
		r := f.AutoloadAs(name)
		declares := func(other Reactor) bool { return other.Module == r.Module || SameFile(other.Module, r.Module) }
		if !isModule || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || slices.ContainsFunc(f.Reactors, declares) {
			continue
		}
		if why := f.whyNotAutoloaded(r); why != "" {
			skipped = append(skipped, Problem{Warning: true, Place: r.Module, Message: "not loaded: " + why})
			continue
		}
		reactors = append(reactors, r)
	}
	return reactors, skipped, nil
}

// AllReactors returns the declared reactors and then the autoloaded ones. With an
// error, it still returns the declared ones.
func (f *File) AllReactors() ([]Reactor, error) {
	autoloaded, _, err := f.Autoloaded()
	return slices.Concat(f.Reactors, autoloaded), err
}

// AutoloadAs returns the reactor that autoload makes of the module of that name.
func (f *File) AutoloadAs(name string) Reactor {
	r := f.Defaults.withName(name)
	r.Module, r.Autoloaded = filepath.Join(f.Plugins.Dir, name+moduleSuffix), true
	// Being able to write to the directory must not give anyone a grant.
	r.Grants, r.Durable.Timers = r.Grants.OnlyConfig(), false
	return r
}

func (f *File) whyNotAutoloaded(r Reactor) string {
	for _, declared := range f.Reactors {
		if declared.Name() == r.Name() {
			return fmt.Sprintf("%s runs %s; rename or remove this file", declared.Place(), declared.Module)
		}
	}
	for _, problem := range r.Store.CheckDurable(r.Durable) {
		if problem.Key == "name" {
			return "its name cannot be a reactor's: " + problem.Message + "; rename the file"
		}
	}
	return ""
}
