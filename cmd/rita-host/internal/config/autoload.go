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
	t.flag("autoload", &plugins.Autoload)
	t.refuseUnknownKeys()
	return plugins
}

// Autoloaded gives a reactor for each module that autoload would run now, and
// a warning for each file that it has to pass over.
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
		path := filepath.Join(f.Plugins.Dir, entry.Name())
		if !isModule || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || f.declares(path) {
			continue
		}
		r := f.Defaults.completed(name)
		r.Module, r.Autoloaded = path, true
		// Whoever can drop a file into the directory gets nothing by it.
		r.Grants = Grants{Config: r.Grants.Config}
		if why := f.whyNotAutoloaded(r); why != "" {
			skipped = append(skipped, Problem{Warning: true, Place: path, Message: "not loaded: " + why})
			continue
		}
		reactors = append(reactors, r)
	}
	return reactors, skipped, nil
}

// declares says whether a [[reactor]] runs the file at path, by any name.
func (f *File) declares(path string) bool {
	if slices.ContainsFunc(f.Reactors, func(r Reactor) bool { return r.Module == path }) {
		return true
	}
	file, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(f.Reactors, func(r Reactor) bool {
		module, err := os.Stat(r.Module)
		return err == nil && os.SameFile(file, module)
	})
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
