// Package scaffold writes new handler projects.
//
// A project is the files of templates/common, then those of templates/LANGUAGE,
// which are appended where both have one name, and the SDK in rita-sdk. A file
// named *.tmpl loses that suffix, and is a text/template over [project].
package scaffold

import (
	"bytes"
	"embed"
	"io/fs"
	"strings"
	"text/template"

	_ "github.com/rita-host/rita-host" // sets sources.FS
	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
	"github.com/rita-host/rita-host/internal/sources"
)

const sdkDir = "rita-sdk"

//go:embed all:templates
var templates embed.FS

// project is what templates see.
type project struct {
	// Name is that of the reactor and its module: lower-case ASCII, digits, - and _.
	Name string
	// Package is a name that Go, Cargo and npm all take, whatever Name is.
	Package string
}

// files holds contents by their paths in a project, with slashes.
type files map[string][]byte

// Create writes a project into dir, which need not exist, and gives the name of
// its reactor. It overwrites nothing, and on failure removes what it made.
func Create(dir string, language *toolchain.Language) (name string, err error) {
	name = Name(dir)
	all, p := files{}, project{Name: name, Package: "handler-" + name}
	for _, set := range []string{"common", language.Name} {
		if err := all.render("templates/"+set, p); err != nil {
			return "", err
		}
	}
	if language == toolchain.Go {
		err = all.addGoSDK(dir, p)
	} else {
		err = all.addSDK("sdk/" + language.Name)
	}
	if err != nil {
		return "", err
	}
	return name, all.write(dir)
}

func (f files) render(root string, p project) error {
	return walk(templates, root, func(name string, content []byte) error {
		name, isTemplate := strings.CutSuffix(name, ".tmpl")
		if !isTemplate {
			f[name] = append(f[name], content...)
			return nil
		}
		parsed, err := template.New(name).Parse(string(content))
		if err != nil {
			return err
		}
		out := bytes.NewBuffer(f[name])
		err = parsed.Execute(out, p)
		f[name] = out.Bytes()
		return err
	})
}

func (f files) addSDK(root string) error {
	return walk(sources.FS, root, func(name string, content []byte) error {
		f[sdkDir+"/"+name] = content
		return nil
	})
}

// walk visits the files below root, which it leaves out of their names.
func walk(tree fs.FS, root string, visit func(name string, content []byte) error) error {
	return fs.WalkDir(tree, root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(tree, path)
		if err != nil {
			return err
		}
		return visit(strings.TrimPrefix(path, root+"/"), content)
	})
}
