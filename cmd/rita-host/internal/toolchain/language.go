// Package toolchain builds a handler's source into a module. Each language has its own
// file and an entry in languages.
package toolchain

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// buildTimeout ends a build that hangs, as on a download.
const buildTimeout = 10 * time.Minute

// Language is a language that handlers are written in.
type Language struct {
	// Name is the value of --lang. It also names the language's templates, its page
	// of the manual and, except for Go, its directory under sdk/.
	Name string
	// Handler is the file that holds a new project's handler, such as "src/lib.rs".
	Handler string
	// markers are paths whose last element is a pattern for [filepath.Match]. A directory
	// with a file that matches one is in this language.
	markers []string
	// check returns a [MissingError] unless all that compile needs is installed.
	check func(ctx context.Context, dir string) error
	// compile builds the project in dir into the file module. Both paths are absolute,
	// and the module's directory is for scratch files too.
	compile func(ctx context.Context, dir, module string, options Options) error
	// inputs lists what the project in dir is built from. Only the languages of a [Target] have it.
	inputs func(ctx context.Context, dir string) inputs
}

// Options holds what a build uses of the command.
type Options struct {
	// CacheDir keeps compiled code, and may be empty.
	CacheDir string
	// Log gets what a build reports besides its error. The default discards it.
	Log *slog.Logger
}

var languages = []*Language{langAssemblyScript, langC, Go, langRust, TypeScript}

// All returns the languages, ordered by name.
func All() []*Language { return slices.Clone(languages) }

// Names returns a comma-separated list of the languages' names.
func Names(list []*Language) string {
	var names []string
	for _, l := range list {
		names = append(names, l.Name)
	}
	return strings.Join(names, ", ")
}

// Lookup finds a language by its name, in any case.
func Lookup(name string) (*Language, error) {
	for _, l := range languages {
		if strings.EqualFold(l.Name, name) {
			return l, nil
		}
	}
	return nil, fmt.Errorf("there is no language %q; choose one of %s", name, Names(languages))
}

// LanguagesIn returns the languages that have a project in dir.
func LanguagesIn(dir string) []*Language {
	return slices.DeleteFunc(All(), func(l *Language) bool {
		return !slices.ContainsFunc(l.markers, func(marker string) bool { return hasMarker(dir, marker) })
	})
}

func hasMarker(dir, marker string) bool {
	subdir, pattern := filepath.Split(marker)
	entries, _ := os.ReadDir(filepath.Join(dir, subdir)) // An unreadable directory has no project.
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		matches, _ := filepath.Match(pattern, entry.Name())
		return matches && !entry.IsDir()
	})
}

// Detect returns the language of the project in dir.
func Detect(dir string) (*Language, error) {
	if _, err := realDir(dir); err != nil {
		return nil, err
	}
	switch found := LanguagesIn(dir); len(found) {
	case 1:
		return found[0], nil
	case 0:
		var markers []string
		for _, l := range languages {
			markers = append(markers, l.markers...)
		}
		return nil, fmt.Errorf("%s has none of %s; name the directory of a handler, or make one with rita-host new", dir, strings.Join(markers, ", "))
	default:
		return nil, fmt.Errorf("%s has files of several languages (%s); choose one with --lang", dir, Names(found))
	}
}

// Check returns a [MissingError] if this machine cannot build a project in dir.
func (l *Language) Check(ctx context.Context, dir string) error {
	dir, err := realDir(dir)
	if err != nil {
		return err
	}
	return l.check(ctx, dir)
}

// Build compiles the project in dir and returns the module.
func (l *Language) Build(ctx context.Context, dir string, options Options) ([]byte, error) {
	dir, err := realDir(dir)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, buildTimeout, fmt.Errorf("the build took over %s", buildTimeout))
	defer cancel()
	if err := l.check(ctx, dir); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "rita-host-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	module, err := filepath.Abs(filepath.Join(scratch, "module.wasm"))
	if err != nil {
		return nil, err
	}
	if err := l.compile(ctx, dir, module, options); err != nil {
		return nil, err
	}
	return os.ReadFile(module)
}

// realDir returns a directory's absolute path with symlinks resolved, because
// toolchains look for their files in its parents.
func realDir(dir string) (string, error) {
	path, err := filepath.EvalSymlinks(dir)
	if info, statErr := os.Stat(path); err != nil || statErr != nil || !info.IsDir() {
		return "", fmt.Errorf("the source %s is not a directory; name the directory that holds the handler", dir)
	}
	return filepath.Abs(path)
}
