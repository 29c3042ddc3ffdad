// Package config reads host.toml, and reports everything that is wrong with it
// at once.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
)

const maxFileSize = 1 << 20

// File is the content of a host.toml and the files that it includes, with defaults filled
// in and paths made usable from the working directory.
type File struct {
	Path    string
	Host    Host
	NATS    NATS
	Admin   Admin
	Plugins Plugins
	Stores  []Store
	// Defaults is what every reactor starts from. Its Store is the only store,
	// or the one that [defaults] names, or else the zero value.
	Defaults Reactor
	// Reactors are the declared ones.
	Reactors []Reactor
	// Problems holds errors and warnings. A file with errors is incomplete, and good only
	// for finding more of them and, unless [File.ConnectErr] fails, for reaching its stores.
	Problems Problems
	// Refused holds the errors of the included files whose edits [File.Reload] left out.
	Refused Problems

	// declaredIn has the included file of each reactor's name, or "" for host.toml.
	declaredIn map[string]string
	// unplaced names the reactors whose store is unknown because of an error.
	unplaced []string
	// connectErrors are the Problems that leave the server or the stores in doubt.
	connectErrors Problems
	// included has the content that counts of each included file.
	included map[string][]byte
	inputs   inputs
}

// Load reads and parses a file. If the file can be read but has errors, Load returns
// both the file and an error.
func Load(path string) (*File, error) { return load(path, nil) }

// Reload is [Load] for a running host. An included file that has an error keeps the
// content that it has in f, if any, so that it does not hold up edits to the others.
func (f *File) Reload() (*File, error) { return load(f.Path, f) }

func load(path string, active *File) (*File, error) {
	file := newFile(path, active)
	content, err := file.inputs.read(path, maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no file %s; give the path of a host.toml, or start a project with: rita-host new NAME", path)
	} else if err != nil {
		return nil, err
	}
	file.parse(content, active)
	return file, file.Problems.Err(path)
}

// Parse parses the content of the file at path. It reads the files and variables that
// the content names, except secrets.
func Parse(path string, content []byte) *File {
	file := newFile(path, nil)
	file.parse(content, nil)
	return file
}

func newFile(path string, active *File) *File {
	return &File{Path: path, declaredIn: map[string]string{}, included: map[string][]byte{}, inputs: newInputs(active)}
}

func (f *File) parse(content []byte, active *File) {
	root := f.decodeRoot("", content)
	if root == nil {
		f.connectErrors = f.Problems
		return
	}
	neededToConnect := func(read func()) {
		before := len(f.Problems)
		read()
		f.connectErrors = append(f.connectErrors, f.Problems[before:].Errors()...)
	}
	f.Host = readHost(root.table("host"))
	neededToConnect(func() { f.NATS = readNATS(root.table("nats")) })
	f.Admin = readAdmin(root.table("admin"))
	f.Plugins = readPlugins(root.table("plugins"))
	neededToConnect(func() { f.readStores(root) })
	inherited := f.readDefaults(root.table("defaults"))
	f.readReactors(root, inherited)
	f.readIncludes(root, inherited, active)

	before := len(f.Problems)
	root.refuseUnknownKeys()
	for _, unknown := range f.Problems[before:] {
		// Without a misspelled [nats], a command would use the embedded server.
		if text.Nearest(unknown.Key, root.known) != "reactor" {
			f.connectErrors = append(f.connectErrors, unknown)
		}
	}
}

// decodeRoot returns the top-level table of an included file, or for "" of host.toml.
// It returns nil if a syntax error is not confined to one reactor.
func (f *File) decodeRoot(included string, content []byte) *table {
	values, skipped, problems := decode(content)
	for _, problem := range problems {
		problem.File = included
		f.Problems = append(f.Problems, problem)
	}
	if values == nil {
		return nil
	}
	f.unplaced = append(f.unplaced, skipped...)
	dir := filepath.Dir(f.Path)
	if included != "" {
		dir = filepath.Dir(included)
	}
	return &table{file: included, values: values, dir: dir, problems: &f.Problems, inputs: &f.inputs}
}

// ConnectErr returns what keeps a command from reaching the stores, or nil. An error in a
// reactor does not.
func (f *File) ConnectErr() error {
	// A command does not listen.
	unread := slices.DeleteFunc(slices.Clone(f.inputs.unread), func(p Problem) bool { return p.Key == "listen" })
	return slices.Concat(f.connectErrors, unread).Err(f.Path)
}

// StartErr returns an error if a value of [nats] or [admin] cannot be read. Problems has
// only a warning, because a file is often checked on another machine than it runs on.
func (f *File) StartErr() error { return f.inputs.unread.Err(f.Path) }

// DeclaredIn returns the included file that declares a reactor, or "".
func (f *File) DeclaredIn(reactor string) string { return f.declaredIn[reactor] }

// HasUnplaced reports whether a [[reactor]] has this name, but an error hides its store.
func (f *File) HasUnplaced(reactor string) bool { return slices.Contains(f.unplaced, reactor) }
