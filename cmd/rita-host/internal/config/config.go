// Package config reads host.toml, and reports everything that is wrong with it
// at once.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/BurntSushi/toml"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/watch"
)

const maxFileSize = 1 << 20

var startOfJSON = regexp.MustCompile(`^\s*(\[\s*)?\{`)

// File is the content of a host.toml, with defaults filled in and paths made
// usable from the working directory.
type File struct {
	NATS    NATS
	Admin   Admin
	Plugins Plugins
	Stores  []Store
	// Defaults is what every reactor starts from. Its Store is the only store,
	// or the one that [defaults] names, or else the zero value.
	Defaults Reactor
	// Reactors are the declared ones.
	Reactors []Reactor
	// Problems holds errors and warnings. A file with errors is incomplete, and
	// good only for finding more of them.
	Problems Problems
}

// Source is a host.toml on disk.
type Source struct{ watch.File }

// NewSource names the file without reading it.
func NewSource(path string) *Source {
	return &Source{watch.File{Path: path, MaxSize: maxFileSize}}
}

// Load reads a file, and fails unless it is free of errors.
func Load(path string) (*File, error) {
	content, err := NewSource(path).Read()
	if err != nil {
		return nil, err
	}
	file := Parse(path, content)
	return file, file.Problems.Err(path)
}

// Read gives the file's content, and is cheap while that stays the same.
func (s *Source) Read() ([]byte, error) {
	content, err := s.File.Read()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no file %s; give the path of a host.toml", s.Path)
	}
	return content, err
}

// Parse reads the content of the file at path. It touches no file.
func Parse(path string, content []byte) *File {
	file := &File{}
	values, problem := decode(content)
	if problem != nil {
		file.Problems = Problems{*problem}
		return file
	}
	root := &table{values: values, dir: filepath.Dir(path), problems: &file.Problems}
	file.NATS = readNATS(root.table("nats"))
	file.Admin = readAdmin(root.table("admin"))
	file.Plugins = readPlugins(root.table("plugins"))
	file.readStores(root)
	file.readReactors(root)
	root.refuseUnknownKeys()
	return file
}

func decode(content []byte) (map[string]any, *Problem) {
	if bytes.HasPrefix(content, []byte("\x00asm")) {
		return nil, &Problem{Message: "this is a Wasm module; give the host.toml whose [[reactor]] runs it"}
	}
	content, err := io.ReadAll(text.NewReader(bytes.NewReader(content)))
	if err != nil {
		return nil, &Problem{Message: err.Error()}
	}
	if startOfJSON.Match(content) {
		return nil, &Problem{Message: "this is JSON, not TOML; give a host.toml, and events to publish or run --publish"}
	}
	// The parser would keep the CR in text that spans lines.
	content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	lines := bytes.Split(content, []byte("\n"))
	if bad := slices.IndexFunc(lines, func(line []byte) bool { return !utf8.Valid(line) }); bad >= 0 {
		return nil, &Problem{Place: fmt.Sprintf("line %d", bad+1), Message: text.ErrNotUTF8.Error()}
	}
	if problem := checkNesting(content); problem != nil {
		return nil, problem
	}
	var values map[string]any
	var syntax toml.ParseError
	switch err := toml.Unmarshal(content, &values); {
	case errors.As(err, &syntax):
		number := min(max(syntax.Position.Line, 1), len(lines))
		if at := syntax.Position.Start; at >= 0 && at < len(content) && content[at] == '\n' {
			// The parser counts a line as ended when it is the ending that it objects to.
			number = 1 + bytes.Count(content[:at], []byte("\n"))
		}
		return nil, &Problem{Place: fmt.Sprintf("line %d", number), Message: explainSyntax(syntax, string(lines[number-1]))}
	case err != nil:
		return nil, &Problem{Message: err.Error()}
	}
	return values, nil
}
