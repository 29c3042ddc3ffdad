package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/host/plugin"
)

// reactorUnderTest returns the reactor whose limits and grants a module is tested
// with. deadLettersOf names the reactor that the cases are dead letters of, if any.
func (a *app) reactorUnderTest(flags testFlags, module, deadLettersOf string) (config.Reactor, error) {
	name := strings.TrimSuffix(filepath.Base(module), ".wasm")
	noGrants := config.Reactor{Durable: host.ReactorConfig{Name: name}, Store: config.Store{Name: "test"}}
	path := flags.config
	if path == "" {
		path = configFor(module)
	}
	if _, err := os.Stat(path); flags.config == "" && flags.reactor == "" && errors.Is(err, fs.ErrNotExist) {
		a.log.Warn("running with no grants, as there is no host.toml here; name one with -c")
		return noGrants, nil
	}
	file, err := config.Load(path)
	if err != nil {
		return noGrants, err
	}
	reactors, err := file.AllReactors()
	if err != nil {
		return noGrants, err
	}
	found := firstMatches(reactors, named(flags.reactor))
	if flags.reactor == "" {
		running := firstMatches(reactors, runs(module))
		if found = firstMatches(running, named(deadLettersOf), named(name), runs(module)); found == nil {
			found = firstMatches(reactors, named(name), named(deadLettersOf))
		}
	}
	switch {
	case len(found) == 1 && found[0].Autoloaded:
		a.log.Warn("running with no grants, as autoload gives none; add a [[reactor]] for them", "reactor", found[0].Name())
		return found[0], nil
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return noGrants, fmt.Errorf("%s: several reactors run %s (%s); choose one with --reactor", path, module, listOrNone(namesOf(found)))
	case flags.reactor != "":
		return noGrants, fmt.Errorf("%s: no reactor is named %q; the file has: %s", path, flags.reactor, listOrNone(namesOf(reactors)))
	}
	a.log.Warn("running with no grants, as no reactor has this module or its name; choose one with --reactor", "file", path, "reactors", listOrNone(namesOf(reactors)))
	noGrants.Store = cmp.Or(file.Defaults.Store, noGrants.Store)
	return noGrants, nil
}

// configFor returns the host.toml in the current directory, unless only the one above
// the module's directory runs the module, as after build DIR.
func configFor(module string) string {
	for _, path := range []string{defaultConfig, filepath.Join(filepath.Dir(module), "..", defaultConfig)} {
		if file, _ := config.Load(path); file != nil && firstMatches(file.Reactors, runs(module)) != nil {
			return path // The caller reports its errors.
		}
	}
	return defaultConfig
}

type reactorRule func(config.Reactor) bool

func named(name string) reactorRule { return func(r config.Reactor) bool { return r.Name() == name } }

func runs(module string) reactorRule {
	return func(r config.Reactor) bool { return config.SameFile(r.Module, module) }
}

// firstMatches returns the reactors that match the first rule that any reactor matches.
func firstMatches(reactors []config.Reactor, rules ...reactorRule) []config.Reactor {
	for _, matches := range rules {
		if found := slices.DeleteFunc(slices.Clone(reactors), func(r config.Reactor) bool { return !matches(r) }); len(found) > 0 {
			return found
		}
	}
	return nil
}

func listOrNone(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }

// withPlaceholders replaces each secret by a text that names it.
func withPlaceholders(r config.Reactor) config.Reactor {
	r.Grants.Secrets, r.Grants.HTTPHeaders = maps.Clone(r.Grants.Secrets), slices.Clone(r.Grants.HTTPHeaders)
	for name := range r.Grants.Secrets {
		r.Grants.Secrets[name] = config.Literal("placeholder-" + name)
	}
	for i, header := range r.Grants.HTTPHeaders {
		r.Grants.HTTPHeaders[i].Secret = config.Literal("placeholder-" + header.Name)
	}
	return r
}

// grantsUnderTest resolves a reactor's grants with the values of --secret in
// place of its own. No message shows a value.
func (a *app) grantsUnderTest(r config.Reactor, given []string) (plugin.Grants, error) {
	g := r.Grants
	g.Secrets, g.HTTPHeaders = maps.Clone(g.Secrets), slices.Clone(g.HTTPHeaders)
	g.HTTPCA, g.HTTPClientCerts = "", nil // There is no network.
	for _, pair := range given {
		name, value, _ := strings.Cut(pair, "=")
		if value == "" {
			return plugin.Grants{}, errors.New("--secret takes NAME=VALUE, with a value that is not empty")
		}
		_, known := g.Secrets[name]
		if known {
			g.Secrets[name] = config.Literal(value)
		}
		names := slices.Sorted(maps.Keys(g.Secrets))
		for i, header := range g.HTTPHeaders {
			names = append(names, header.Name)
			if strings.EqualFold(header.Name, name) {
				g.HTTPHeaders[i].Secret, known = config.Literal(value), true
			}
		}
		if !known {
			return plugin.Grants{}, fmt.Errorf("--secret: %s has no secret or header %q (it has: %s); grant it in host.toml",
				r.Place(), name, listOrNone(names))
		}
	}
	grants, err := g.Resolve()
	if len(g.Unread) > 0 {
		a.log.Warn("running without some values of host.toml, and with a placeholder for any missing secret", "missing", err)
	} else if err != nil {
		a.log.Warn("running with a placeholder for a secret; give a value with --secret NAME=VALUE", "missing", err)
	}
	return grants, nil
}
